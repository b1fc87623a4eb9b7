"""Run grading jobs on a Dask cluster, with the same sandbox as on the local machine."""

from concurrent.futures import Executor

from autograder.errors import CourseError
from autograder.jobs.pool import Pool

try:
    import distributed
except ImportError:
    raise CourseError(
        '--scheduler needs Dask. Install rlcourse\'s extra: pip install ".[dask]"'
    ) from None

CONNECT_TIMEOUT_SECONDS = 30  # for the scheduler, and for its first worker


class ClusterPool(Pool):
    """A pool on the Dask scheduler at `address`, which reassigns a dead worker's jobs itself."""

    def __init__(self, address: str, jobs: int | None, sandbox: bool) -> None:
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
            self._client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise CourseError(f"No Dask worker answers through {address}: {error}") from None
        super().__init__(jobs or sum(self._client.nthreads().values()), sandbox)

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def _start(self) -> Executor:
        return self._client.get_executor(pure=False)

    def _is_worker_failure(self, error: BaseException | None) -> bool:
        if error and not isinstance(error, distributed.KilledWorker):
            raise CourseError(
                f"The cluster failed: {error!r}. What was graded is recorded. "
                "Each worker needs this same version of rlcourse."
            ) from error
        return error is not None
