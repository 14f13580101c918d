"""Stand-ins for a GPU: a second device that holds values, and a graph that replays kernels without their Python."""

import warnings
from collections import Counter
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

DEVICE = torch.device("meta")
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# Their result, or its shape, goes to the host.
READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}
READS |= {aten._linalg_check_errors, aten._linalg_eigh, aten._linalg_svd}


@contextmanager
def second_device():
    """Gives the tensors of `DEVICE` values, and the rules of CUDA. Yields a count of what a GPU would wait for."""
    with _FromData(), _Memory() as memory, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* to a meta parameter")
        yield memory.waits


def _tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def _over(storage, like):
    return torch.empty(0, dtype=like.dtype, device=storage.device).set_(
        storage, like.storage_offset(), like.shape, like.stride()
    )


class _Memory(TorchDispatchMode):
    """Each storage of the device has one of the host behind it, on which the operations run."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs, target = _tensors((args, kwargs)), kwargs.get("device")
        there = [each for each in inputs if each.is_meta]
        if (not there and target != DEVICE) or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        func = aten.zeros.default if func is aten._efficientzerotensor.default else func  # which has no memory
        self._judge(func.overloadpacket, args, inputs, target)
        hosts = {id(each): _over(each.untyped_storage().values, each) for each in there}
        args, kwargs = tree_map_only(torch.Tensor, lambda each: hosts.get(id(each), each), (args, kwargs))
        result = func(*args, **kwargs | ({"device": torch.device("cpu")} if target else {}))
        if target not in (None, DEVICE):
            return result
        changed = {id(hosts.get(id(each), each)): each for each in inputs}
        storages = {id(each.untyped_storage().values): each.untyped_storage() for each in there}

        def placed(values):
            if id(values) in changed:
                return changed[id(values)]
            if (storage := storages.get(id(values.untyped_storage()))) is None:
                storage = torch.UntypedStorage(values.untyped_storage().nbytes(), device=DEVICE)
                storage.values = values.untyped_storage()
            return _over(storage, values)

        return tree_map_only(torch.Tensor, placed, result)

    def _judge(self, operation, args, inputs, target):
        # CUDA takes a tensor of the host as a number, as an index or as the other end of a copy, and in no other way.
        on_host = [each for each in inputs if not each.is_meta]
        indexing = operation in INDEXING and args[0].is_meta
        if operation in COPIES:
            if on_host or target not in (None, DEVICE):
                self.waits["copy"] += 1
        elif indexing and (on_host or any(each.dtype == torch.bool for each in _tensors(args[1]))):
            self.waits["index"] += 1
        elif operation in READS:
            self.waits[operation.__name__] += 1
        elif target is None and any(each.dim() for each in on_host):
            raise RuntimeError(f"{operation} expected all tensors to be on the same device")


class _FromData(TorchFunctionMode):
    """torch drops the data of a tensor that is made on `DEVICE`, so it is made on the host and copied."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor and args[0].is_meta:
            func, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, "device": DEVICE} | kwargs
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return func(*args, **kwargs)


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in READS:
            raise RuntimeError("operation not permitted when stream is capturing")
        result = func(*args, **kwargs or {})
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            # Aliases keep the memory and the shapes of this moment, whatever becomes of the tensors.
            self.kernels.append((func, *tree_map_only(torch.Tensor, torch.detach, (args, kwargs or {}, result))))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, result in self.kernels:
            for kept, fresh in zip(_tensors(result), _tensors(func(*args, **kwargs)), strict=True):
                kept.copy_(fresh)


def taped(work):
    """A `Capture` for the CPU. As with CUDA, addresses and numbers are fixed, and results come with a replay."""
    with _Tape() as tape:
        results = work()
    for each in results:
        each.fill_(torch.nan)
    return tape.replay, results
