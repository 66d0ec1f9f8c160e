"""What a file says about chatting with its model, in one form for both kinds of container."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from linnet._parts import Part
from linnet.chat._protos import parse
from linnet.chat._sampling import Sampling
from linnet.chat._template import Affixes, AffixTemplate, JinjaTemplate, Template

TextOrTokens: TypeAlias = str | tuple[int, ...]

_TOP_K, _GREEDY = 1, 3  # Among the types of sampler.
_BYTES_TO_UNICODE = 1  # Among the normalizations.


@dataclass(frozen=True)
class Metadata:
    template: Template
    start: TextOrTokens
    stops: list[TextOrTokens]
    sampling: Sampling = field(default_factory=Sampling)
    suppressed_tokens: tuple[int, ...] = ()
    max_tokens: int | None = None
    sliding_window: int | None = None
    empty_cache_value: int = 0
    byte_level: bool = False
    """Whether the SentencePiece model's pieces spell bytes, in GPT-2's alphabet."""


def read_metadata(parts: Mapping[str, Part]) -> Metadata:
    """`parts` are by their kinds."""
    if "llm_metadata" in parts:
        return _from_litertlm(parts)
    if "llm_parameters" in parts:
        return _from_task(parse("LlmParameters", parts["llm_parameters"].read()))
    raise ValueError("the file has no language model's metadata: a chat needs a .litertlm or .task file with it")


def _text_or_tokens(union: Any) -> TextOrTokens:
    return union.token_str or tuple(union.token_ids.ids)


def _affix_template(roles: Any, opening: str = "") -> AffixTemplate:
    user, assistant, system = (Affixes(role.prefix, role.suffix) for role in (roles.user, roles.model, roles.system))
    return AffixTemplate(opening, {"user": user, "assistant": assistant, "system": system})


def _sampling(sampler: Any) -> Sampling:
    seed = sampler.seed[-1] if sampler.seed else None
    if sampler.type == _GREEDY or sampler.k == 1:  # Left out, k does not undo a temperature that the user sets.
        return Sampling(temperature=0, seed=seed)
    temperature = sampler.temperature[-1] if sampler.temperature else 1 if sampler.type else None
    top_p = None if sampler.type == _TOP_K else sampler.p or None
    return Sampling(temperature, sampler.k if sampler.k > 0 else None, top_p, seed)


def _from_litertlm(parts: Mapping[str, Part]) -> Metadata:
    llm = parse("LlmMetadata", parts["llm_metadata"].read())
    executor = parse("ExecutorMetadata", parts["executor_metadata"].read() if "executor_metadata" in parts else b"")
    jinja = llm.jinja_prompt_template
    return Metadata(
        template=JinjaTemplate(jinja) if jinja else _affix_template(llm.prompt_templates),
        start=_text_or_tokens(llm.start_token),
        stops=[_text_or_tokens(stop) for stop in llm.stop_tokens],
        sampling=_sampling(llm.sampler_params),
        suppressed_tokens=tuple(llm.suppress_tokens.ids),
        max_tokens=llm.max_num_tokens if llm.max_num_tokens > 0 else None,
        sliding_window=executor.llm_executor_metadata.attention_mask_settings.sliding_window_size or None,
        empty_cache_value=llm.kv_cache_init_value,
    )


def _from_task(llm: Any) -> Metadata:
    if not llm.HasField("prompt_templates"):
        # The oldest bundles have one template, whose suffix also opens the reply. None tells what closes a reply.
        llm.prompt_templates.user.CopyFrom(llm.prompt_template)
        llm.prompt_templates.model.suffix = llm.stop_tokens[0] if llm.stop_tokens else ""
    return Metadata(
        template=_affix_template(llm.prompt_templates, llm.prompt_templates.user.session_prefix),
        start=llm.start_token or tuple(llm.start_token_id),
        stops=list(llm.stop_tokens),
        byte_level=_BYTES_TO_UNICODE in llm.input_output_normalizations,
    )
