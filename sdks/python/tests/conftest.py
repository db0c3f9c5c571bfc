import uuid

import pytest
from examples.mock_llm import MockLlm

import mcpd
from mcpd.testing import Daemon


@pytest.fixture(scope="session")
def daemon():
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def project():
    return f"p{uuid.uuid4().hex}"


@pytest.fixture
def client(daemon, project):
    with mcpd.configure(endpoint=daemon.url, project=project) as client:
        yield client


@pytest.fixture
def environment(daemon, project):
    """For a process that records where `client` reads."""
    return {"MCPD_ENDPOINT": daemon.url, "MCPD_PROJECT": project, "PYTHONPATH": mcpd.__path__[0] + "/.."}


@pytest.fixture
def ended():
    """Gives the spans that the default client has ended."""
    sink = mcpd.RecordingSink()
    with mcpd.configure(sink=sink) as client:
        yield lambda: client.flush() and [span for span in sink.spans if span.end_time]


@pytest.fixture
def served():
    return []


@pytest.fixture
def llm(served, monkeypatch):
    monkeypatch.setattr("examples.mock_llm.server.TEXT_DELAY_SECONDS", 0)
    monkeypatch.setattr("examples.mock_llm.server.OTHER_DELAY_SECONDS", 0)
    with MockLlm(served.append).in_background() as mock:
        yield mock.url
