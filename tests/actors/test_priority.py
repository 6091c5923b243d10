import os
import subprocess
import sys

import pytest

_ASK = "import os; from actors.priority import *; {}; print(os.sched_getscheduler(0), os.nice(0))"


def policy_and_niceness(step):
    return [*map(int, subprocess.check_output([sys.executable, "-c", _ASK.format(step)]).split())]


@pytest.mark.skipif(sys.platform != "linux", reason="the policies are Linux's")
def test_bulk_work_risks_starving_only_beside_an_engine_without_real_time_priority():
    is_real_time = policy_and_niceness("step_forward()")[0] == os.SCHED_RR
    policy, niceness = policy_and_niceness("step_back(for_engine=True)")
    assert policy == (os.SCHED_OTHER if is_real_time else os.SCHED_IDLE) and niceness >= 10
