"""Redaction of messages and command lines, which needs no knowledge of the run's points."""

import re
import shlex

from lab.report.sensitive_keys import (
    CORPUS_ROOTS,
    is_secret_key,
    is_secret_name,
    is_subject_filter,
    may_contain_sensitive_key,
)

REDACTED = "(redacted)"
PRIVATE = "(private)"

_URL_CREDENTIALS = re.compile(r"(?<=://)\S*(?=@)")
_URL_PARAMETER = re.compile(r"(?<=[?&])([\w-]+)=[^&\s]+")
# The tool's output may repeat an argument in any form, and format-1 journals quote the whole command.
_FLASH_OUTPUT = re.compile(r"(the flash command (?:failed|exited with -?\d+)):.*", re.DOTALL)
_SWEEP_POINT = re.compile(
    r"(?<=\(at the sweep's point ).*(?=\))|(?<=sweep: the point ).*(?= is there twice)", re.DOTALL
)
# The value may contain ": " itself, so it is taken to extend to the last one.
_OVERRIDE_ORIGIN = re.compile(r"--set ([^=\n]+)=(.*)(?=: )", re.DOTALL)
_DOTTED_KEY_ERROR = re.compile(r"(?<!\S)([a-z_]+(?:[.\[]\S+)?): (?=(.*))")
_QUOTED_VALUE_OR_FILE = re.compile(r"(?<!\w)'[^']*'(?!\w)|\S*[^\s.]\.[A-Za-z]\w{1,7}\b(?![/\\])")


def redact_urls(text: str) -> str:
    """Return `text` without the credentials and the secret query parameters of its URLs."""

    def redact_parameter(match: re.Match[str]) -> str:
        return f"{match[1]}={REDACTED}" if is_secret_name(match[1]) else match[0]

    if "://" not in text:
        return text
    return _URL_PARAMETER.sub(redact_parameter, _URL_CREDENTIALS.sub(REDACTED, text))


def redact_device_error(text: str) -> str:
    """Return `text` without the output of a `flash` command or the credentials of a port."""
    return redact_urls(_FLASH_OUTPUT.sub(rf"\1: {REDACTED}", text))


def redact_text(text: str) -> str:
    """Return the reason that a run could not start, without secrets or subjects' names.

    No scenario is known at that stage, so the task is assumed to be private.
    """
    is_about_subjects = bool(re.search(rf"\b({'|'.join(CORPUS_ROOTS)}|folds)(\.\S+)?[:=]|\berased\b", text))
    text = _SWEEP_POINT.sub(REDACTED, redact_device_error(text))
    text = _redact_secret_key_errors(text)
    text = _OVERRIDE_ORIGIN.sub(lambda match: f"--set {_redact_override(match[1], match[2], private=True)}", text)
    if not is_about_subjects:
        return text
    origin, separator, message = text.partition(": ")
    if not separator:
        return _QUOTED_VALUE_OR_FILE.sub(PRIVATE, text)
    return origin + separator + _QUOTED_VALUE_OR_FILE.sub(_redact_unless_key, message)


def redact_command(command: str) -> str:
    """Return the command line of a run without the `--set` values that may hold a secret."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        return REDACTED if command else command
    if arguments and arguments[0] not in ("run", "rerun"):  # a user's program, whose options are unknown
        return f"{shlex.quote(program)} {REDACTED}"
    words = [program]
    for previous, argument in zip([program, *arguments], arguments, strict=False):
        prefix = "--set=" if argument.startswith("--set=") else ""
        if prefix or previous == "--set":
            key, _, value = argument.removeprefix(prefix).partition("=")
            argument = prefix + _redact_override(key, value, private=False)
        words.append(redact_urls(argument))
    return shlex.join(words)


def _redact_override(key: str, value: str, private: bool) -> str:
    key = key.strip()
    if private and is_subject_filter(key):
        return f"{key}={PRIVATE}"
    may_be_mapping = ":" in value
    if is_secret_key(key) or (may_be_mapping and may_contain_sensitive_key(key)):
        return f"{key}={REDACTED}"
    return f"{key}={value}"


def _redact_secret_key_errors(text: str) -> str:
    """Return `text` without the validation error of a secret key, which may quote the rejected value."""
    for match in _DOTTED_KEY_ERROR.finditer(text):
        if is_secret_key(match[1].replace("[", ".").replace("]", "")):
            return f"{text[: match.end()]}the value of {match[1]} is invalid; 'speechrig check' gives the reason"
    return text


def _redact_unless_key(match: re.Match[str]) -> str:
    return match[0] if match[0].split(".")[0] in (*CORPUS_ROOTS, "folds") else PRIVATE
