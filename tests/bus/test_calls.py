import asyncio
import signal

import pytest

from bus import BusError, Code, Empty
from bus.wire import MAX_BODY_BYTES
from tests.support.bus import BLOCK, COUNT, ECHO, FAIL, HALT, RELAY, TALLY, WAIT, Number, eventually

pytestmark = pytest.mark.anyio


async def error_of(call):
    with pytest.raises(BusError) as raised:
        await call
    return raised.value


async def tally_reaches(client, **least):
    async def reached():
        tally = await client.call(TALLY, Empty(), to="first")
        return all(getattr(tally, name) >= value for name, value in least.items())

    await eventually(reached)


async def test_concurrent_calls_each_get_their_own_reply(bus):
    async with bus.client() as client:
        replies = await asyncio.gather(*(client.call(WAIT, Number(value=n / 100)) for n in (5, 1, 3, 0)))
    assert [reply.value for reply in replies] == [0.05, 0.01, 0.03, 0]


@pytest.mark.parametrize("body", [{}, {"value": "many"}, {"value": float("nan")}, {"value": float("inf")}])
async def test_a_request_that_does_not_fit_is_refused_by_field(bus, body):
    async with bus.client() as client:
        error = await error_of(client.call_named("echo", body))
    assert error.code is Code.INVALID and error.message.startswith("value: ")


async def test_unknown_fields_are_ignored_and_an_integer_serves_as_a_float(bus):
    async with bus.client() as client:
        assert await client.call_named("echo", {"value": 1, "added_later": True}) == {"value": 1.0}


async def test_a_misspelt_operation_gets_a_suggestion(bus):
    async with bus.client() as client:
        error = await error_of(client.call_named("ecko", {}))
    assert error.code is Code.NOT_FOUND and "Did you mean echo?" in error.message


async def test_a_handlers_error_keeps_its_code_and_a_bug_keeps_its_details_in_the_log(bus):
    async with bus.client() as client:
        assert (await error_of(client.call(FAIL, Number(value=1)))).code is Code.CONFLICT
        bug = await error_of(client.call(FAIL, Number(value=0)))
        assert await client.call(ECHO, Number(value=2)) == Number(value=2)
    assert bug.code is Code.INTERNAL and "private words" not in bug.message


async def test_an_oversized_body_is_refused_before_it_is_sent(bus):
    async with bus.client() as client:
        assert (await error_of(client.call_named("echo", {"pad": "x" * MAX_BODY_BYTES}))).code is Code.TOO_LARGE


async def test_a_deadline_a_cancel_and_a_callers_death_each_end_the_handler(bus):
    async with bus.client() as client:
        before = await client.call(TALLY, Empty())
        assert (await error_of(client.call(WAIT, Number(value=60), timeout_s=0.3))).code is Code.DEADLINE
        await tally_reaches(client, cancelled=before.cancelled + 1)

        task = asyncio.create_task(client.call(WAIT, Number(value=60), timeout_s=100))
        await tally_reaches(client, started=before.started + 2)
        task.cancel()
        await tally_reaches(client, cancelled=before.cancelled + 2)

        async with bus.client() as doomed:
            orphan = asyncio.create_task(doomed.call(WAIT, Number(value=60), timeout_s=100))
            await tally_reaches(client, started=before.started + 3)
        assert (await error_of(orphan)).code is Code.UNAVAILABLE
        await tally_reaches(client, cancelled=before.cancelled + 3)


async def test_a_stream_arrives_whole_and_a_slow_reader_holds_the_writer_back(bus):
    received, resume = [], asyncio.Event()

    async def on_chunk(chunk):
        received.append(chunk.value)
        await resume.wait()

    async with bus.client() as client:
        stream = asyncio.create_task(client.call(COUNT, Number(value=5000), on_chunk=on_chunk, timeout_s=60))
        await tally_reaches(client, emitted=64)
        assert [(await client.call(TALLY, Empty())).emitted for _ in range(20)] == [64] * 20
        resume.set()
        await stream
    assert received == list(range(5000))


async def test_a_full_mailbox_answers_busy_but_lets_a_stop_through(bus):
    async with bus.client() as client:
        waiting = [asyncio.create_task(client.call(WAIT, Number(value=60))) for _ in range(8)]
        await asyncio.sleep(0)
        assert (await error_of(client.call(ECHO, Number(value=1)))).code is Code.BUSY
        await client.call(HALT, Empty())
        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
        assert (await client.call(ECHO, Number(value=1))).value == 1


async def test_the_request_id_and_the_deadline_follow_a_call_through_two_actors(own_bus):
    own_bus.start("second")
    async with own_bus.client() as client:
        reply = await client.call_named(RELAY.name, {}, to="first", timeout_s=5, request_id="trace-me")

        async def logged():
            return {line.split()[2] for line in own_bus.log.splitlines() if "request_id=trace-me" in line} == {
                "actor=first",
                "actor=second",
            }

        await eventually(logged)
    assert 0 < reply["value"] <= 5


async def test_calls_to_a_killed_actor_fail_by_name_and_never_reach_its_successor(own_bus):
    async with own_bus.client() as client:
        in_flight = asyncio.create_task(client.call(WAIT, Number(value=60), timeout_s=100))
        await tally_reaches(client, started=1)
        own_bus.kill("first")
        assert "may or may not have carried out wait" in (await error_of(in_flight)).message
        error = await error_of(client.call(WAIT, Number(value=0)))
        assert error.code is Code.UNAVAILABLE and "first is not running" in error.message
        own_bus.start("first")
        await own_bus.joined(client, "first")
        assert (await client.call(TALLY, Empty())).started == 0


async def test_an_actor_whose_loop_hangs_is_noticed_and_rejoins_when_it_wakes(own_bus):
    async with own_bus.client() as client:
        error = await error_of(client.call(BLOCK, Number(value=5), timeout_s=100))
        assert error.code is Code.UNAVAILABLE and "first has stopped answering" in error.message
        await own_bus.joined(client, "first")
        assert (await client.call(ECHO, Number(value=1))).value == 1


async def test_an_actor_that_has_not_rejoined_a_new_hub_is_unavailable_and_not_unknown(own_bus):
    async with own_bus.client():
        own_bus.kill("first")
        own_bus.kill("hub")
    own_bus.start("hub")
    async with own_bus.client() as client:
        assert (await error_of(client.call(ECHO, Number(value=1)))).code is Code.UNAVAILABLE


async def test_calls_fail_while_the_hub_is_away_and_are_not_delivered_later(own_bus):
    async with own_bus.client() as client:
        own_bus.processes["hub"].send_signal(signal.SIGSTOP)
        assert (await error_of(client.call(WAIT, Number(value=0), timeout_s=100))).code is Code.UNAVAILABLE
        own_bus.kill("hub")
        assert (await error_of(client.call(WAIT, Number(value=0)))).code is Code.UNAVAILABLE
        own_bus.start("hub")
        await own_bus.joined(client, "first")
        assert (await client.call(TALLY, Empty())).started == 0
