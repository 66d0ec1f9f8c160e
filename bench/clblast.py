"""CLBlast's SGEMM on an OpenCL device, through its C interface, and a search for its best parameters there."""

import ctypes
import math
import time
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

Shape = tuple[int, int, int]  # Rows, columns, and terms in a sum.
Parameters = dict[str, dict[str, int]]  # By kernel.
Choices = dict[str, int]

ALL_DEVICES, DEVICE_NAME, COPY_HOST_MEMORY = 0xFFFFFFFF, 0x102B, 1 | 32
ROW_MAJOR, AS_IT_IS, TRANSPOSED, SINGLE = 101, 111, 112, 32
MOST_DIRECT_SUMS = 32  # In a work item of that kernel. With 128, PoCL takes minutes to compile it.
MEMORY_SWITCHES = ("SA", "SB", "STRM", "STRN")


class Device:
    def __init__(self, name: str) -> None:
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        for call in (self.cl.clCreateContext, self.cl.clCreateCommandQueue, self.cl.clCreateBuffer):
            call.restype = c_void_p
        self.id = next(device for device in self._all() if self._name_of(device) == name)
        self.context = c_void_p(self.cl.clCreateContext(None, 1, byref(self.id), None, None, None))
        self.queue = c_void_p(self.cl.clCreateCommandQueue(self.context, self.id, c_uint64(0), None))

    def _all(self) -> Iterator[c_void_p]:
        platforms, devices, count = (c_void_p * 16)(), (c_void_p * 64)(), c_uint()
        self.cl.clGetPlatformIDs(len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            if (
                self.cl.clGetDeviceIDs(c_void_p(platform), c_uint64(ALL_DEVICES), len(devices), devices, byref(count))
                == 0
            ):
                yield from map(c_void_p, devices[: count.value])

    def _name_of(self, device: c_void_p) -> str:
        name = ctypes.create_string_buffer(1024)
        self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(name)), name, None)
        return name.value.decode()

    def use(self, parameters: Parameters) -> None:
        for kernel, values in parameters.items():
            names = (c_char_p * len(values))(*(name.encode() for name in values))
            numbers = (c_size_t * len(values))(*values.values())
            status = self.blas.CLBlastOverrideParameters(
                self.id, kernel.encode(), SINGLE, c_size_t(len(values)), names, numbers
            )
            if status:
                raise RuntimeError(f"CLBlast refuses its parameters for {kernel}: {status}")


class Product:
    """Its operands stay on the device. The weights are there in both layouts, since a runtime may store either."""

    def __init__(self, device: Device, shape: Shape) -> None:
        self.device, self.shape = device, shape
        rows, columns, terms = shape
        random = np.random.default_rng(0)
        x, weights = (random.uniform(-1, 1, dims).astype(np.float32) for dims in ((rows, terms), (terms, columns)))
        self.expected = x @ weights
        arrays = (x, weights, weights.T.copy(), np.zeros_like(self.expected))
        create = device.cl.clCreateBuffer
        self.x, *self.weights, self.y = (
            c_void_p(
                create(device.context, c_uint64(COPY_HOST_MEMORY), c_size_t(a.nbytes), c_void_p(a.ctypes.data), None)
            )
            for a in arrays
        )

    def __del__(self) -> None:
        for buffer in (self.x, *self.weights, self.y):
            self.device.cl.clReleaseMemObject(buffer)

    def seconds(self, transposed: bool) -> float:
        """Of one call and the wait for it; infinite if it fails."""
        _, columns, terms = self.shape
        device, zero = self.device, c_size_t(0)
        start = time.perf_counter()
        status = device.blas.CLBlastSgemm(
            *(ROW_MAJOR, AS_IT_IS, TRANSPOSED if transposed else AS_IT_IS, *map(c_size_t, self.shape), c_float(1)),
            *(
                self.x,
                zero,
                c_size_t(terms),
                self.weights[transposed],
                zero,
                c_size_t(terms if transposed else columns),
            ),
            *(c_float(0), self.y, zero, c_size_t(columns), byref(device.queue), None),
        )
        return math.inf if status | device.cl.clFinish(device.queue) else time.perf_counter() - start

    def is_right(self) -> bool:
        """Checks the last result, and clears it."""
        y, cl = np.zeros_like(self.expected), self.device.cl
        for call, array in ((cl.clEnqueueReadBuffer, y), (cl.clEnqueueWriteBuffer, np.zeros_like(y))):
            call(
                self.device.queue,
                self.y,
                c_int(1),
                c_size_t(0),
                c_size_t(y.nbytes),
                c_void_p(array.ctypes.data),
                0,
                None,
                None,
            )
        return bool(abs(y - self.expected).max() <= 1e-4 * abs(self.expected).max())

    def best_seconds(self, runs: int) -> float:
        best = math.inf
        for transposed in (False, True):
            least = min(self.seconds(transposed) for _ in range(runs))
            best = min(best, least) if self.is_right() else best
        return best


def _indirect(c: Choices, kernel: Choices) -> Parameters:
    shared = {"MDIMA": c["x"], "MDIMC": c["x"], "NDIMB": c["y"], "NDIMC": c["y"], "VWM": c["vwm"], "VWN": c["vwn"]}
    return {
        "GemmRoutine": {"XGEMM_MIN_INDIRECT_SIZE": 0},
        "Xgemm": {**shared, **kernel},
        "Pad": {"PAD_DIMX": c["pad"], "PAD_DIMY": 8, "PAD_WPTX": c["pad_each"], "PAD_WPTY": 1},
        "Copy": {"COPY_DIMX": c["pad"], "COPY_DIMY": 8, "COPY_VW": c["pad_each"], "COPY_WPT": 1},
        "Padtranspose": {"PADTRA_PAD": 0, "PADTRA_TILE": c["turn"], "PADTRA_WPT": c["turn_each"]},
        "Transpose": {"TRA_DIM": c["turn"], "TRA_PAD": 0, "TRA_SHUFFLE": 0, "TRA_WPT": c["turn_each"]},
    }


def _staged(c: Choices) -> Parameters:
    """CLBlast's usual kernel. `across` and `down` count a work item's vectors."""
    tiles = {"MWG": c["x"] * c["vwm"] * c["across"], "NWG": c["y"] * c["vwn"] * c["down"]}
    terms = {"GEMMK": 0, "KREG": 1, "KWG": c["kwg"], "KWI": c["unroll"]}
    return _indirect(c, {**tiles, **terms, **{name: c[name.lower()] for name in MEMORY_SWITCHES}})


def _in_registers(c: Choices) -> Parameters:
    """Its other kernel, which leaves its buffers unless the tile is square."""
    terms = {"GEMMK": 1, "KREG": max(c["unroll"], c["vwn"]), "KWG": 1, "KWI": 1}
    return _indirect(c, {"MWG": c["tile"], "NWG": c["tile"], **terms, **dict.fromkeys(MEMORY_SWITCHES, 0)})


def _direct(c: Choices) -> Parameters:
    groups = {"MDIMAD": c["x"], "MDIMCD": c["x"], "NDIMBD": c["y"], "NDIMCD": c["y"]}
    rest = {"KWID": c["unroll"], "PADA": 0, "PADB": 0, "VWMD": c["vwm"], "VWND": c["vwn"], "WGD": c["tile"]}
    return {"GemmRoutine": {"XGEMM_MIN_INDIRECT_SIZE": 100_000}, "XgemmDirect": {**groups, **rest}}


def _is_valid(c: Choices) -> bool:
    if "pad" not in c and c["tile"] ** 2 > MOST_DIRECT_SUMS * c["x"] * c["y"]:
        return False
    if "tile" in c:
        return c["tile"] % (c["x"] * c["vwm"]) == 0 and c["tile"] % (c["y"] * c["vwn"]) == 0
    return all(c["kwg"] % c[name] == 0 for name in ("x", "y", "unroll"))


POWERS, SIDES, SWITCH = (1, 2, 4, 8, 16), (1, 2, 4, 8, 16, 32), (0, 1)
RANGES = {"across": (1, 2, 4), "down": (1, 2, 4, 8), "vwm": POWERS, "vwn": POWERS, "x": SIDES, "y": SIDES}
RANGES |= {"unroll": POWERS[:4], "kwg": (16, 32), "tile": (8, 16, 32, 64), "sa": SWITCH, "sb": SWITCH, "strm": SWITCH}
RANGES |= {"strn": SWITCH, "pad": SIDES[3:], "pad_each": POWERS[:4], "turn": SIDES[2:], "turn_each": POWERS[:4]}
_COPIES = {"pad": 16, "pad_each": 2, "turn": 8, "turn_each": 2}
_STAGED = {**_COPIES, "across": 1, "down": 1, "kwg": 32, "strm": 0, "strn": 0, "unroll": 2}
# Each kernel's search starts from the better of two settings: one that suits a GPU, and one that suits a CPU.
FAMILIES: dict[str, tuple[Callable[[Choices], Parameters], list[Choices]]] = {
    "staged": (
        _staged,
        [
            {**_STAGED, "vwm": 4, "vwn": 4, "x": 8, "y": 8, "sa": 1, "sb": 1},
            {**_STAGED, "vwm": 8, "vwn": 16, "x": 2, "y": 4, "sa": 0, "sb": 0},
        ],
    ),
    "in registers": (
        _in_registers,
        [
            {**_COPIES, "tile": 32, "vwm": 4, "vwn": 4, "x": 8, "y": 8, "unroll": 4},
            {**_COPIES, "tile": 32, "vwm": 8, "vwn": 1, "x": 2, "y": 4, "unroll": 4},
        ],
    ),
    "direct": (
        _direct,
        [
            {"tile": 32, "vwm": 2, "vwn": 2, "x": 8, "y": 8, "unroll": 2},
            {"tile": 16, "vwm": 8, "vwn": 4, "x": 2, "y": 4, "unroll": 2},
        ],
    ),
}


def _neighbours(choices: Choices, name: str) -> Iterator[Choices]:
    values = RANGES[name]
    at = values.index(choices[name])
    for value in (*values[at + 1 : at + 2], *values[max(at - 1, 0) : at]):
        if _is_valid(changed := {**choices, name: value}):
            yield changed


def search(device: Device, family: str, shapes: Sequence[Shape], rounds: int) -> Parameters:
    """Changes one parameter at a time while that helps. CLBlast's own tuners would take hours on PoCL."""
    expand, starts = FAMILIES[family]
    products = [Product(device, shape) for shape in shapes]
    costs: dict[str, float] = {}

    def cost(choices: Choices) -> float:
        parameters = expand(choices)
        if (key := repr(parameters)) not in costs:
            device.use(parameters)
            costs[key] = sum(math.log(product.best_seconds(4)) for product in products) / len(products)
        return costs[key]

    best = min(starts, key=cost)
    for _ in range(rounds):
        before = best
        for name in filter(best.__contains__, RANGES):
            while better := next((near for near in _neighbours(best, name) if cost(near) < cost(best) - 0.02), None):
                best = better
        print(f"CLBlast, {family}: {len(costs)} tried, best {1e3 * math.exp(cost(best)):.2f} ms", flush=True)
        if best == before:
            break
    return expand(best)
