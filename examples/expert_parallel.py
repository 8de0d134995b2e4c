"""An expert layer whose experts are spread over several processes.

    torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 examples/expert_parallel.py

Each process has tokens of its own, and some of the experts. It sends each token to the
processes that hold its experts, runs `fp8gemm.moe` on those that arrive, and returns the results.

With FP8GEMM_DEVICE=emulator it uses gloo and the CPU, which is how it is tested. It has not been
run on several GPUs.
"""

import argparse
import os
import sys

import torch
import torch.distributed as dist
from torch import Tensor

import fp8gemm


def expert_parallel(x: Tensor, ids: Tensor, weights: Tensor, experts: list[Tensor]) -> Tensor:
    """`experts` are w1, its scales, w2 and its scales, for the experts of this process."""
    per_rank, ranks = len(experts[0]), torch.arange(dist.get_world_size(), device=x.device)
    # A token goes to a process once, however many of its experts live there.
    wanted = (ids // per_rank == ranks[:, None, None]).any(2)
    tokens = wanted.nonzero()[:, 1]

    # The sizes of an all-to-all must be known to the host, so this waits for the device.
    sending = wanted.sum(1)
    receiving = torch.empty_like(sending)
    dist.all_to_all_single(receiving, sending)
    sent, received = sending.tolist(), receiving.tolist()

    arrived = [exchange(rows[tokens], sent, received) for rows in (x, ids, weights)]
    # The ids of experts that live elsewhere are skipped.
    first = dist.get_rank() * per_rank
    parts = fp8gemm.moe(*arrived, *experts, first_expert=first, w1_scaling="128x128")
    returned = exchange(parts, received, sent)

    # One process at a time: no token repeats within a step, so the order of the sum is fixed.
    total = torch.zeros_like(x, dtype=torch.float32)
    for some, rows in zip(tokens.split(sent), returned.split(sent), strict=True):
        total[some] += rows
    return total.to(x.dtype)


def exchange(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    arrived = rows.new_empty(sum(received), rows.shape[1])
    dist.all_to_all_single(arrived, rows.contiguous(), received, sent)
    return arrived


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks expert parallelism against one process.")
    sizes = {"experts": 8, "top-k": 2, "tokens": 12, "hidden": 256, "intermediate": 128}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args()
    if "RANK" not in os.environ:
        parser.error("start this with torchrun")
    rank = int(os.environ["RANK"])
    per_rank, uneven = divmod(options.experts, int(os.environ["WORLD_SIZE"]))
    if uneven:
        parser.error("--experts must be a multiple of the number of processes")

    if os.environ.get("FP8GEMM_DEVICE") == "emulator":
        dist.init_process_group("gloo")
    else:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.set_default_device("cuda")
        dist.init_process_group("nccl")

    # Every process draws all the experts, but only so that it can check its result.
    torch.manual_seed(0)
    experts: list[Tensor] = []
    for n, k in (2 * options.intermediate, options.hidden), (options.hidden, options.intermediate):
        experts += fp8gemm.quantize(torch.randn(options.experts, n, k) / k**0.5, "128x128")
    mine = [tensor[rank * per_rank : (rank + 1) * per_rank] for tensor in experts]

    torch.manual_seed(1 + rank)
    x = torch.randn(options.tokens, options.hidden, dtype=torch.bfloat16)
    logits, ids = torch.randn(options.tokens, options.experts).topk(options.top_k)
    routing = ids.int(), logits.softmax(1)

    y = expert_parallel(x, *routing, mine).float()
    alone = fp8gemm.moe(x, *routing, *experts, w1_scaling="128x128").float()
    dist.destroy_process_group()

    # Each process rounds its part of the sum to BF16.
    error = float(((y - alone).norm(dim=1) / alone.norm(dim=1)).max())
    print(f"Process {rank}: no token is further than {error:.1e} from the result of one process")
    return 0 if error < 1e-2 else 1


if __name__ == "__main__":
    sys.exit(main())
