"""Notes which of fp8gemm's kernels an engine's worker runs, and which it has yet to load."""

import re


class Watcher:
    def start_watching(self):
        from fp8gemm._compile import kernels
        from fp8gemm._dispatch.plan import Plan

        self.seen = {"ops": set(), "loaded": [], "batch_invariant": set()}
        run, load = Plan.run, kernels.capi.load_program

        def watched_run(plan, *arguments):
            for launch in plan.record:
                if kernel := getattr(launch, "kernel", None):
                    self.seen["ops"].update(re.findall(r"= fp8gemm\.(\w+)", kernel.ir))
                    if "matmul" in kernel.ir:
                        self.seen["batch_invariant"].add("batch_invariant" in kernel.ir)
            return run(plan, *arguments)

        def watched_load(device, artifact):
            self.seen["loaded"].append(artifact[:400].decode())
            return load(device, artifact)

        Plan.run, kernels.capi.load_program = watched_run, watched_load

    def what_was_seen(self):
        return {name: sorted(values) for name, values in self.seen.items()}
