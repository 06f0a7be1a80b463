"""A stand-in for a GPU: tensors are computed on the CPU, and keep a record of where they would be."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

HOST, GPU = torch.device("cpu"), torch.device("cuda", 0)
MOVES = ("to", "type_as")
TAKE_ANY_DEVICE = ("copy_", "view_as", "expand_as")


def _names_a_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value.startswith(("cpu", "cuda")))


class TwoDevices(TorchFunctionMode):
    def __init__(self, model):
        super().__init__()
        self._on_the_gpu = WeakIdKeyDictionary(dict.fromkeys([*model.parameters(), *model.buffers()], True))
        self.operations = 0  # that ran on the GPU

    def _is_there(self, tensor):
        return self._on_the_gpu.get(tensor, False)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda"):
            is_there = self._is_there(args[0])
            return is_there if function.__self__.__name__ == "is_cuda" else GPU if is_there else HOST
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if name in ("numpy", "__array__") and self._is_there(args[0]):
            raise TypeError("a tensor on the GPU cannot become a numpy array")
        places = {self._is_there(tensor) for tensor in self._must_agree(name, args, tensors)}
        if len(places) > 1:
            raise RuntimeError(f"{name} got tensors on two devices")
        source = target = any(places)
        if named := [torch.device(leaf) for leaf in leaves if _names_a_device(leaf)]:
            target = named[0].type == "cuda"
        elif name == "cpu" or (name in MOVES and tensors[1:]):
            target = name != "cpu" and self._is_there(tensors[1])
        args, kwargs = tree_map(lambda leaf: HOST if _names_a_device(leaf) else leaf, (args, kwargs))
        result = function(*args, **kwargs)
        if target != source and tensors and result is tensors[0]:
            result = result.clone()
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                self._on_the_gpu[leaf] = target
        self.operations += target
        return result

    def _must_agree(self, name, args, tensors):
        if name in (*MOVES, *TAKE_ANY_DEVICE):
            return tensors[:1]
        if name in ("__getitem__", "__setitem__"):  # an index may come from the host, and so may a plain copy
            indices = [leaf for leaf in tree_leaves(args[1]) if isinstance(leaf, torch.Tensor)]
            values = [value for value in args[2:] if indices and isinstance(value, torch.Tensor)]
            return [args[0], *filter(self._is_there, indices), *values]
        return [tensor for tensor in tensors if tensor.ndim or self._is_there(tensor)]
