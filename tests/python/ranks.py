"""Processes that form a Gloo group on the loopback address, and run what a test sends them."""

import contextlib
import datetime
import multiprocessing
import os
import warnings

import torch
import torch.distributed as dist

# Importing takes far longer than any case, so one process does it and the ranks are its forks.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["vkattn.torch.distributed", "pytest"])
PATIENCE = 600  # Seconds, for a loaded machine that compiles pipelines.


def _serve(rank, size, store_file, connection):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ["VKATTN_KERNEL"] = "portable"  # Every rank compiles, and this is quickest.
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*runs on the CPU")
    store, timeout = dist.FileStore(store_file, size), datetime.timedelta(seconds=PATIENCE)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=timeout)
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(*arguments))
        except Exception as error:  # noqa: BLE001 - The test judges it.
            connection.send(error)


class Ranks:
    def __init__(self, size, folder):
        self.connections, self.processes = [], []
        for rank in range(size):
            ours, theirs = CONTEXT.Pipe()
            arguments = rank, size, str(folder / "store"), theirs
            self.processes.append(CONTEXT.Process(target=_serve, args=arguments, daemon=True))
            self.processes[-1].start()
            self.connections.append(ours)
            theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.join()

    def outcomes(self, function, *arguments):
        """What the function returned or raised on each rank, or EOFError where the rank died."""
        for connection in self.connections:
            with contextlib.suppress(BrokenPipeError):
                connection.send((function, arguments))
        return [self._receive(connection) for connection in self.connections]

    def run(self, function, *arguments):
        outcomes = self.outcomes(function, *arguments)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    @staticmethod
    def _receive(connection):
        assert connection.poll(PATIENCE), "a rank hangs"
        try:
            return connection.recv()
        except (EOFError, ConnectionResetError):
            return EOFError()
