"""From a problem to loaded kernels: the choice of schedule, compilation and their caches."""
