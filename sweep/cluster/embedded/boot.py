"""Start the head of a private Ray. Runs under the keeper, in the environment that `RayNode` gives it."""

import logging

import ray

OBJECT_STORE_BYTES = 256 * 2**20  # only cases and rows pass through it


def boot(cpus: int | None, gpus: int | None) -> str:
    """Gives its address. Ray's servers live as long as this process."""
    ray.init(
        "local",
        num_cpus=cpus,
        num_gpus=gpus,
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.CRITICAL,  # or it complains of the dashboard that it did not wait for
    )
    return str(ray.get_runtime_context().gcs_address)
