"""JSON from the upstream, parsed in bounded memory."""

import json
import re
from typing import Any, TypeVar

import msgspec

from exporter.config.limits import Limits
from exporter.model.failures import ReadError, Reason, bad_response, past_limit

T = TypeVar("T")


_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")


def nested_too_deeply() -> ReadError:
    return ReadError(Reason.TOO_LARGE, "the reply is nested too deeply")


def decode_any(body: bytearray, limits: Limits) -> Any:
    _refuse_too_many_values(body, limits)
    try:
        return json.loads(body)
    except RecursionError:
        raise nested_too_deeply() from None
    except ValueError:
        raise bad_response("the reply is not JSON") from None


def decode_as(body: bytearray, decoder: msgspec.json.Decoder[T], limits: Limits) -> T:
    """Builds only the fields that the decoder's type names."""
    _refuse_too_many_values(body, limits)
    try:
        try:
            return decoder.decode(body)
        except msgspec.ValidationError:
            raise
        except (msgspec.DecodeError, UnicodeDecodeError):
            return decoder.decode(_made_strict(body))
    except msgspec.ValidationError as error:
        # This message holds types and a path through our own field names, never a value.
        raise bad_response(f"the reply is not what MCP specifies: {error}") from None
    except RecursionError:
        raise nested_too_deeply() from None
    except ValueError:
        raise bad_response("the reply is not JSON") from None


def _made_strict(body: bytearray) -> bytes:
    """msgspec refuses NaN, which Python servers write, and the lone surrogate of a text cut inside an emoji."""
    text = json.dumps(json.loads(body, parse_constant=str), ensure_ascii=False)
    return _LONE_SURROGATE.sub(lambda found: rf"\\u{ord(found[0]):x}", text).encode()


def _refuse_too_many_values(body: bytearray, limits: Limits) -> None:
    # One of these bytes comes before every value, so their count is an upper bound that needs no parsing.
    if len(body) > limits.json_values and sum(map(body.count, b",[{")) > limits.json_values:
        raise past_limit("json_values", limits.json_values)
