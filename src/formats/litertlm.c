/* LiteRT-LM's container: a short preamble, a FlatBuffer that lists the sections, and then the sections. */
#include "formats/container.h"
#include "formats/flatbuffer.h"

/* Positions in the preamble. */
enum { MAJOR_VERSION_AT = 8, HEADER_END_AT = 24, PREAMBLE_SIZE = 32 };
enum { MAJOR_VERSION = 1 };

/* Fields of the header's tables. */
enum { ROOT_SECTION_LIST = 1, LIST_SECTIONS = 0 };
enum { SECTION_PAIRS, SECTION_BEGIN, SECTION_END, SECTION_TYPE };
enum { PAIR_KEY, PAIR_VALUE_TYPE };
enum { STRING_VALUE = 9, STRING_TEXT = 0 };

enum { MODEL = 3, SENTENCEPIECE = 4, LLM_METADATA = 5, HF_TOKENIZER = 6, WEIGHTS = 7, EXECUTOR_METADATA = 9 };

static const char *kind_of(uint64_t type) {
    switch (type) {
    case MODEL: return LN_MODEL_PART;
    case WEIGHTS: return LN_WEIGHTS_PART;
    case SENTENCEPIECE: return "sentencepiece";
    case HF_TOKENIZER: return "hf_tokenizer";
    case LLM_METADATA: return "llm_metadata";
    case EXECUTOR_METADATA: return "executor_metadata";
    default: return "data";
    }
}

static const char *model_type_of(ln_fb_table section) {
    ln_fb_vector pairs = ln_fb_tables(section, SECTION_PAIRS);
    for (size_t i = 0; i < pairs.count; i++) {
        ln_fb_table pair = ln_fb_table_at(pairs, i);
        if (ln_same_ignoring_case(ln_fb_text(pair, PAIR_KEY), "model_type", SIZE_MAX))
            return ln_fb_text(ln_fb_union(pair, PAIR_VALUE_TYPE, STRING_VALUE), STRING_TEXT);
    }
    return "";
}

static linnet_status read_section(const ln_file *file, ln_fb_table section, ln_container *container,
                                  linnet_error *err) {
    uint64_t begin = ln_fb_uint(section, SECTION_BEGIN, 8), end = ln_fb_uint(section, SECTION_END, 8);
    uint64_t type = ln_fb_uint(section, SECTION_TYPE, 1);
    if (begin > end || end > file->size)
        return ln_fail(err, LINNET_BAD_MODEL,
                       "the .litertlm file is truncated or damaged: it has %zu bytes, and section %zu runs from byte "
                       "%llu to %llu",
                       file->size, container->part_count, (unsigned long long)begin, (unsigned long long)end);
    const char *name = model_type_of(section);
    /* Early files have one model, and give it no type. */
    if (!*name && (type == MODEL || type == WEIGHTS))
        name = LN_MAIN_PART_NAME;
    return ln_add_part(container, (ln_part){{kind_of(type), name, (size_t)(end - begin)}, file->data + begin}, err);
}

static linnet_status damaged_header(linnet_error *err) {
    return ln_fail(err, LINNET_BAD_MODEL, "the header of the .litertlm file is truncated or damaged");
}

linnet_status ln_read_litertlm(const ln_file *file, ln_container *container, linnet_error *err) {
    if (file->size < PREAMBLE_SIZE)
        return damaged_header(err);
    LN_TRY(ln_keep_bytes(file, file->data, PREAMBLE_SIZE, err));
    uint64_t version = ln_load_uint(file->data + MAJOR_VERSION_AT, 4),
             end = ln_load_uint(file->data + HEADER_END_AT, 8);
    if (version != MAJOR_VERSION)
        return ln_fail(err, LINNET_UNSUPPORTED, "the .litertlm file has version %llu, and Linnet reads version %d",
                       (unsigned long long)version, MAJOR_VERSION);
    if (end < PREAMBLE_SIZE || end > file->size)
        return damaged_header(err);
    ln_fb header = ln_fb_open(file->data + PREAMBLE_SIZE, (size_t)end - PREAMBLE_SIZE);
    header.file = file;
    ln_fb_vector sections = ln_fb_tables(ln_fb_child(ln_fb_root(&header), ROOT_SECTION_LIST), LIST_SECTIONS);
    linnet_status status = LINNET_OK;
    for (size_t i = 0; status == LINNET_OK && i < sections.count; i++)
        status = read_section(file, ln_fb_table_at(sections, i), container, err);
    return header.damaged ? damaged_header(err) : status;
}
