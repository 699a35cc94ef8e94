import pytest

from lab.fleet.cluster import Cluster
from lab.netns.hosts import Lab


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Cluster(lab.namespace("fleet"))
