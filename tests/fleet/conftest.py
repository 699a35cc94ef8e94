import pytest

from demo.netns.hosts import Lab
from lab.fleet.cluster import Cluster


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Cluster(lab.namespace("fleet"))
