import asyncio
import os
import time

import pytest

from actors.upkeep.spare import SpareWorker
from tests.support.system import is_alive, wait_for


@pytest.mark.anyio
async def test_a_worker_serves_the_next_job_unless_its_last_was_cancelled_or_long_ago():
    spare = SpareWorker(0.2)
    first = await spare.call(os.getpid)
    assert await spare.call(os.getpid) == first
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(spare.call(time.sleep, 60), 0.05)
    assert not is_alive(first)
    second = await spare.call(os.getpid)
    await asyncio.to_thread(wait_for, lambda: not is_alive(second))
