"""JSON from the upstream, parsed in bounded memory."""

import json
from typing import Any, TypeVar

import msgspec

from exporter.config.limits import Limits
from exporter.model.failures import ReadError, Reason, bad_response, past_limit

T = TypeVar("T")


def decode_any(body: bytes, limits: Limits) -> Any:
    _refuse_too_many_values(body, limits)
    try:
        return json.loads(body)
    except RecursionError:
        raise ReadError(Reason.TOO_LARGE, "the reply is nested too deeply") from None
    except ValueError:
        raise bad_response("the reply is not JSON") from None


def decode_as(body: bytes, decoder: msgspec.json.Decoder[T], limits: Limits) -> T:
    """Builds only the fields that the decoder's type names, which is most of the speed of a poll."""
    _refuse_too_many_values(body, limits)
    try:
        return decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # msgspec refuses a lone surrogate even in a field it skips. JSON allows one, and a
        # description cut in the middle of an emoji has one.
        document = decode_any(body, limits)
    try:
        converted: T = msgspec.convert(document, decoder.type)
    except msgspec.ValidationError as error:
        # This message holds types and a path through our own field names, never a value.
        raise bad_response(f"the reply is not what MCP specifies: {error}") from None
    except UnicodeError:
        raise bad_response("the reply has a field name that is not text") from None
    return converted


def _refuse_too_many_values(body: bytes, limits: Limits) -> None:
    # One of these bytes comes before every value, so their count is an upper bound that needs no parsing.
    if len(body) > limits.json_values and sum(map(body.count, b",[{")) > limits.json_values:
        raise past_limit("json_values", limits.json_values)
