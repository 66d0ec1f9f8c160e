/* Recognizes the files that people most often mistake for a .tflite model. */
#include "formats/tflite.h"

#define MAGIC(offset, text) offset, sizeof(text) - 1, text

static const struct {
    size_t offset, length;
    const char *magic, *verdict;
} known[] = {
    {MAGIC(0, "version https://git-lfs"), "a Git LFS pointer; fetch the real file with 'git lfs pull'"},
    {MAGIC(0, "\3757zXZ"), "xz-compressed data; unpack it"},
    {MAGIC(0, "\37\213"), "gzip-compressed data; unpack it"},
    {MAGIC(0, "\50\265\57\375"), "zstd-compressed data; unpack it"},
    {MAGIC(0, "BZh"), "bzip2-compressed data; unpack it"},
    {MAGIC(257, "ustar"), "a tar archive; unpack it"},
    {MAGIC(0, "\211HDF"), "an HDF5 (Keras) model; convert it to .tflite"},
    {MAGIC(0, "GGUF"), "a GGUF model"},
    {MAGIC(4, "ORTM"), "an ONNX Runtime model; convert the original to .tflite"},
    {MAGIC(4, "ET1"), "an ExecuTorch program; convert the original to .tflite"},
    {MAGIC(8, "{\""), "safetensors weights, which hold no graph"},
    {MAGIC(0, "\211PNG"), "a PNG picture"},
    {MAGIC(0, "\377\330\377"), "a JPEG picture"},
    {MAGIC(0, "RIFF"), "a WAV sound or another RIFF file"},
    {MAGIC(0, "\223NUMPY"), "a NumPy array"},
    {MAGIC(0, "\177ELF"), "a program or library"},
    {MAGIC(0, "\200\2"), "a Python pickle, such as a PyTorch checkpoint; convert it to .tflite"},
    {MAGIC(0, "\200\4"), "a Python pickle, such as a PyTorch checkpoint; convert it to .tflite"},
    {MAGIC(0, "\10\1\22"), "a TensorFlow SavedModel; convert it to .tflite"},
    {MAGIC(0, "<"), "an HTML or XML page, perhaps from a download that failed"},
};

static bool is_text(const ln_file *file) {
    for (size_t i = 0; i < ln_min(file->size, 256); i++)
        if (file->data[i] < ' ' && file->data[i] != '\n' && file->data[i] != '\r' && file->data[i] != '\t')
            return false;
    return true;
}

static const char *recognize(const ln_file *file) {
    const uint8_t *data = file->data;
    for (size_t i = 0; i < LN_COUNT(known); i++)
        if (file->size >= known[i].offset + known[i].length &&
            memcmp(data + known[i].offset, known[i].magic, known[i].length) == 0)
            return known[i].verdict;
    /* ONNX has no magic. It begins with protobuf field 1, a small version, and goes on with a later field. */
    if (file->size > 2 && data[0] == 8 && data[1] >= 3 && data[1] < 32 && data[2] >> 3 >= 2 && data[2] >> 3 <= 8)
        return "an ONNX model; convert it to .tflite";
    return is_text(file) ? "text" : NULL;
}

linnet_status ln_refuse_foreign_file(const ln_file *file, linnet_error *err) {
    if (!file->size)
        return ln_fail(err, LINNET_BAD_MODEL, "the file is empty");
    enum { EXAMINED_BYTES = 512 };
    LN_TRY(ln_keep_bytes(file, file->data, EXAMINED_BYTES, err));
    const char *verdict = recognize(file);
    if (verdict)
        return ln_fail(err, LINNET_BAD_MODEL, "not a .tflite model: it looks like %s", verdict);
    if (file->size < 8)
        return ln_fail(err, LINNET_BAD_MODEL, "not a .tflite model, or a truncated one: it has only %zu bytes",
                       file->size);
    return ln_fail(err, LINNET_BAD_MODEL, "not a .tflite model: it lacks the identifier TFL3");
}
