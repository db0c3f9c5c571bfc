import re
import subprocess
import sys
from pathlib import Path

import pytest

SDK = Path(__file__).parent.parent


@pytest.fixture
def python(environment, llm, daemon):
    variables = environment | {"OPENAI_BASE_URL": llm, "OPENAI_API_KEY": "k", "MCPD_BIN": daemon._binary}
    return lambda *arguments: subprocess.check_output(
        [sys.executable, *arguments], env=variables, text=True, timeout=120
    )


def test_the_agent_is_one_priced_trace(python, client):
    assert "has shipped" in python(SDK / "examples/agent.py")
    [trace] = client.list_traces().items
    assert (trace.span_count, trace.output_tokens, trace.unpriced_count) == (4, 141, 0)


def test_the_workflow_is_approved_and_published(python):
    assert python(SDK / "examples/workflow.py").splitlines()[-1] == "completed: 2 notices published"


def test_the_snippets_of_the_page_run(python, client):
    snippets = re.findall(r"```python\n(.*?)```", (SDK / "../../docs/sdk-python.md").read_text(), re.DOTALL)
    python("-c", "\n".join([*snippets, "test_an_unanswered_review_times_out()"]))
    assert client.list_traces(q="model:gpt-5-mini*").items[0].total_cost > 0
