import pytest

from lab.data.pinned import pinned_releases


@pytest.fixture(scope="session", params=pinned_releases(), ids=lambda release: release.commit)
def pinned(request):
    return request.param
