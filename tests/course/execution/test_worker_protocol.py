"""A worker's reply is untrusted, so it must have exactly the declared types."""

import importlib.util

import msgpack
import pytest

from rlcourse.course.execution.process import WORKER_ENVIRONMENT
from rlcourse.course.execution.protocol import (
    ProbeReply,
    RunReply,
    StepError,
    pack_message,
    unpack_attempt,
    unpack_message,
)

COMMON = {"stopped": "", "restrictions": [], "rebound": ["x"]}
RUN_REPLY = COMMON | {
    "outputs": [["stdout", "1"]],
    "error": "",
    "statement": "",
    "finished": 1,
    "passed_over": [],
    "complained": False,
}
PROBE_REPLY = COMMON | {"attempt": b"", "raised": False, "fault": "", "spent": False}
OUTCOME = {"result": [1.0], "after": {}, "error": "", "printed": ""}
ATTEMPT = {"outcomes": [OUTCOME], "unused": []}


@pytest.mark.parametrize(("schema", "reply"), [(RunReply, RUN_REPLY), (ProbeReply, PROBE_REPLY)])
def test_every_key_of_a_reply_is_required_and_typed(schema, reply):
    assert unpack_message(pack_message(reply), schema) == reply
    for key in reply:
        for invalid in ({k: v for k, v in reply.items() if k != key}, reply | {key: None}):
            with pytest.raises(StepError):
                unpack_message(pack_message(invalid), schema)


@pytest.mark.parametrize(
    ("schema", "reply"),
    [
        (RunReply, []),
        (RunReply, RUN_REPLY | {"outputs": [["stdout"]]}),
        (RunReply, RUN_REPLY | {"outputs": [["stdout", b"1"]]}),
        (RunReply, RUN_REPLY | {"value": 1}),
        (RunReply, RUN_REPLY | {"value": "1.0"}),
        (RunReply, RUN_REPLY | {"complained": 0}),
        (RunReply, RUN_REPLY | {"rebound": msgpack.ExtType(1, b"")}),
        (ProbeReply, PROBE_REPLY | {"attempt": "AAAA"}),
    ],
)
def test_a_value_of_another_type_is_not_coerced(schema, reply):
    with pytest.raises(StepError):
        unpack_message(pack_message(reply), schema)


@pytest.mark.parametrize(
    "changes",
    [
        {"outcomes": []},
        {"obstacle": "unknown"},
        {"outcomes": [OUTCOME | {"after": []}]},
        {"outcomes": [OUTCOME | {"result": {1: 2}}]},
        {"outcomes": [OUTCOME | {"result": msgpack.ExtType(1, b"x")}]},
        {"outcomes": [OUTCOME | {"result": dict.fromkeys(map(str, range(200_001)))}]},
    ],
)
def test_an_invalid_attempt_is_rejected(changes):
    assert unpack_attempt(pack_message(ATTEMPT), 1) == ATTEMPT
    with pytest.raises(StepError):
        unpack_attempt(pack_message(ATTEMPT | changes), 1)


def test_the_matplotlib_backend_of_a_worker_exists():
    assert importlib.util.find_spec(WORKER_ENVIRONMENT["MPLBACKEND"].removeprefix("module://"))
