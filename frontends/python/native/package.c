/* The rules of nnpackages, for _nnpackage.py. Paths and the names of members are bytes. */
#include "session.h"

#include "nnpackage.h"

PyObject *module_find_folder_model(PyObject *module, PyObject *args) {
    (void)module;
    const char *folder;
    if (!PyArg_ParseTuple(args, "y", &folder))
        return NULL;
    nnpackage package;
    linnet_error error;
    if (find_folder_model(folder, &package, &error) != LINNET_OK)
        return raise_error(PyExc_ValueError, &error);
    return Py_BuildValue("yN", package.model_path, text_object(package.manifest.warning));
}

PyObject *module_is_nnpackage_zip(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    return PyArg_ParseTuple(args, "y", &path) ? PyBool_FromLong(is_nnpackage_zip(path)) : NULL;
}

/* Borrows the names from a tuple. Unless it fails, the caller ends with `release_names`. */
static bool borrow_names(PyObject *tuple, zip_listing *zip) {
    zip->count = (size_t)PyTuple_Size(tuple);
    const char **names = (const char **)PyMem_Calloc(zip->count, sizeof *names);
    if (!names)
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < zip->count; i++) {
        names[i] = PyBytes_AsString(PyTuple_GetItem(tuple, (Py_ssize_t)i));
        if (!names[i]) {
            PyMem_Free((void *)names);
            return false;
        }
    }
    zip->names = names;
    return true;
}

static void release_names(const zip_listing *zip) { PyMem_Free((void *)zip->names); }

PyObject *module_find_zip_manifest(PyObject *module, PyObject *args) {
    (void)module;
    zip_listing zip;
    PyObject *names;
    if (!PyArg_ParseTuple(args, "yO!", &zip.path, &PyTuple_Type, &names) || !borrow_names(names, &zip))
        return NULL;
    size_t member;
    linnet_error error;
    linnet_status status = find_zip_manifest(&zip, &member, &error);
    release_names(&zip);
    return status == LINNET_OK ? PyLong_FromSize_t(member) : raise_error(PyExc_ValueError, &error);
}

PyObject *module_find_zip_model(PyObject *module, PyObject *args) {
    (void)module;
    zip_listing zip;
    PyObject *names, *bytes;
    if (!PyArg_ParseTuple(args, "yO!S", &zip.path, &PyTuple_Type, &names, &bytes) || !borrow_names(names, &zip))
        return NULL;
    manifest parsed;
    size_t member;
    linnet_error error;
    linnet_status status =
        find_zip_model(&zip, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes), &parsed, &member, &error);
    release_names(&zip);
    if (status != LINNET_OK)
        return raise_error(PyExc_ValueError, &error);
    return Py_BuildValue("nN", (Py_ssize_t)member, text_object(parsed.warning));
}
