"""One causal sequence over several processes, forward and backward, beside one whole call.

    torchrun --standalone --nproc-per-node 2 examples/ring.py

Each process takes a GPU where PyTorch finds one. Otherwise it uses CPU tensors, which vkattn copies
to its default Vulkan device.
"""

import argparse
import os
import sys

import torch
import torch.distributed as dist

import vkattn
import vkattn.torch
from vkattn.torch.distributed import join_tokens, ring_attention, split_tokens

# Either side may be off by 2u in the output and 4u in a gradient, with u = 2^-11 for fp16.
BOUNDS = {"out": 4 * 2**-11, "dq": 8 * 2**-11, "dk": 8 * 2**-11, "dv": 8 * 2**-11}


def start(init_method: str) -> torch.device:
    """Joins the group. NCCL and RCCL need a GPU for each process; Gloo lets them share one."""
    gpus = torch.cuda.device_count()
    device = torch.device("cpu")
    if gpus:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)
        torch.cuda.set_device(device)
    direct = dist.is_nccl_available() and gpus >= int(os.environ["LOCAL_WORLD_SIZE"])
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("nccl" if direct else "gloo", init_method, rank=rank, world_size=size)
    return device


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=1001, help="of the whole sequence")
    parser.add_argument("--init-method", default="env://", help="how the ranks find each other")
    arguments = parser.parse_args()
    tokens, device = arguments.tokens, start(arguments.init_method)

    # The same seed gives every rank the whole sequence. A model would make only its shard.
    torch.manual_seed(0)
    *whole, d_out = (torch.randn(1, n, tokens, 64).to(device, torch.half) for n in (4, 2, 2, 4))
    q, k, v = (split_tokens(x, balanced=True).requires_grad_() for x in whole)
    with vkattn.trace() as calls:
        out = ring_attention(q, k, v, causal=True, balanced=True)
        gradients = torch.autograd.grad(out, (q, k, v), split_tokens(d_out, balanced=True))
    found = [join_tokens(x.detach(), balanced=True) for x in (out, *gradients)]

    right = True
    if dist.get_rank() == 0:
        print(f"{dist.get_world_size()} ranks over {dist.get_backend()}, {device.type} tensors")
        print(f"rank 0: {len(calls)} calls on {calls[0].device}, in {calls[0].memory} memory")
        whole_out = vkattn.torch.attention(*[x.requires_grad_() for x in whole], causal=True)
        wanted = whole_out.detach(), *torch.autograd.grad(whole_out, whole, d_out)
        for (name, bound), ours, theirs in zip(BOUNDS.items(), found, wanted, strict=True):
            distance = float((ours.float() - theirs.float()).norm() / theirs.float().norm())
            right &= distance <= bound
            print(
                f"{name:>3} differs from one whole call by {distance:.1e}, of {bound:.1e} allowed"
            )
    dist.destroy_process_group()
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
