"""A policy as the bytes of a file, in the format that the file's suffix names."""

import json
from pathlib import Path
from typing import Any

from afaray.deploy.contents import Contents
from afaray.deploy.storage import to_bytes
from afaray.errors import InputError
from afaray.problem import Rows


def file_bytes(contents: Contents, path: Path, test: Rows | None = None) -> bytes:
    """Any suffix that names no other format gives the policy file. An ONNX file is checked on the `test` rows."""
    match path.suffix.lower():
        case ".svg":
            from afaray.report.flow_chart import draw  # imports matplotlib

            return draw(_flow_chart(contents)).encode()
        case ".json":
            return (json.dumps(_flow_chart(contents), indent=2, allow_nan=False) + "\n").encode()
        case ".onnx":
            from afaray.deploy.onnx import to_onnx  # imports onnx and onnxruntime

            return to_onnx(contents, test)
    return to_bytes(contents)


def _flow_chart(contents: Contents) -> dict[str, Any]:
    if contents.flow_chart is not None:
        return contents.flow_chart
    if (name := contents.player.fitted.method.name) == "tree":
        raise InputError(
            "this tree predicts with the judge, which no flow chart can show. Let its own leaves decide, with "
            "--classifier own (in Python, classifier='own')."
        )
    raise InputError(
        f"a policy of {name} is no flow chart, so it cannot be written as .svg or .json. Use the method 'tree' "
        "(--method tree, once the sweep has run it), or name a file such as policy.safetensors."
    )
