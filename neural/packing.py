"""Tensors and notes as the bytes of one safetensors file."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor


def pack(tensors: Mapping[str, Tensor], notes: Mapping[str, Any]) -> bytes:
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, metadata={"csi": json.dumps(notes)})


def unpack(data: bytes) -> tuple[dict[str, Tensor], Any]:
    # safetensors reads metadata only from a path. Its header is a length and then JSON.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return safetensors.torch.load(data), json.loads(header["__metadata__"]["csi"])
