"""The protocol buffers in .litertlm and .task files, with only the fields that a chat reads."""

import functools
from typing import Any

from linnet.chat._extra import require

# Each field has a number and a type, which is in a list if the field repeats.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    # LiteRT-LM's, in .litertlm files.
    "LlmMetadata": {
        "start_token": (1, "TokenUnion"),
        "stop_tokens": (2, ["TokenUnion"]),
        "prompt_templates": (3, "RoleAffixes"),
        "sampler_params": (4, "SamplerParameters"),
        "max_num_tokens": (5, "int32"),
        "jinja_prompt_template": (7, "string"),
        "suppress_tokens": (9, "TokenIds"),
        "kv_cache_init_value": (10, "int64"),
    },
    "TokenUnion": {"token_ids": (1, "TokenIds"), "token_str": (2, "string")},
    "TokenIds": {"ids": (1, ["int32"])},
    "RoleAffixes": {"user": (1, "PromptAffixes"), "model": (2, "PromptAffixes"), "system": (3, "PromptAffixes")},
    "PromptAffixes": {"prefix": (1, "string"), "suffix": (2, "string")},
    "SamplerParameters": {
        "type": (1, "int32"),
        "k": (2, "int32"),
        "p": (3, "float"),
        "temperature": (4, ["float"]),  # A list tells a value of 0 from none.
        "seed": (5, ["uint32"]),
    },
    "ExecutorMetadata": {"llm_executor_metadata": (1, "LlmExecutorMetadata")},
    "LlmExecutorMetadata": {"attention_mask_settings": (3, "AttentionMaskSettings")},
    "AttentionMaskSettings": {"sliding_window_size": (3, "int32")},
    # MediaPipe's, in .task files.
    "LlmParameters": {
        "start_token_id": (4, ["int32"]),
        "stop_tokens": (5, ["string"]),
        "start_token": (6, "string"),
        "input_output_normalizations": (7, ["int32"]),
        "prompt_template": (8, "PromptTemplate"),
        "prompt_templates": (17, "PromptTemplates"),
    },
    "PromptTemplates": {"user": (1, "PromptTemplate"), "model": (2, "PromptTemplate"), "system": (3, "PromptTemplate")},
    "PromptTemplate": {"session_prefix": (1, "string"), "prefix": (2, "string"), "suffix": (3, "string")},
    # SentencePiece's. Its Python module does not tell a piece's type.
    "ModelProto": {"pieces": (1, ["SentencePiece"])},
    "SentencePiece": {"piece": (1, "string"), "type": (3, "int32")},
}


@functools.cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="chat.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            if isinstance(declared, list):
                added, kind = message.field.add(name=name, number=number, label=field.LABEL_REPEATED), declared[0]
            else:
                added, kind = message.field.add(name=name, number=number, label=field.LABEL_OPTIONAL), declared
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    return dict(message_factory.GetMessages([schema]))


def parse(message_name: str, content: bytes) -> Any:
    require("google.protobuf", "protobuf")
    from google.protobuf.message import DecodeError

    try:
        return _classes()[message_name].FromString(content)
    except DecodeError:
        raise ValueError(f"the file's {message_name} is damaged") from None
