"""The aio-pika side of bench/delegation.lua: a callee, or with a number, a caller of so many at once.

It does what Caucus does on the wire, so it asks for no publisher confirms.
"""

import asyncio
import itertools
import json
import sys
import uuid

import aio_pika


def message(body, **properties):
    return aio_pika.Message(json.dumps(body).encode(), content_type="application/json",
                            delivery_mode=2, **properties)


async def serve(channel):
    async def on_task(delivery):
        task = json.loads(delivery.body)
        result = json.dumps({"answer": json.loads(task["content"])["input"]})
        reply = {"status": "success", "result": result, "error_message": None,
                 "extras": {"token_usage": []}}
        await channel.default_exchange.publish(
            message(reply, correlation_id=task["correlation_id"]), task["reply_to"])
        await delivery.ack()

    await channel.set_qos(64)
    await (await channel.declare_queue("bench", durable=True)).consume(on_task)
    print("taking tasks", flush=True)
    await asyncio.Future()


async def call(channel, at_once):
    pending, counter = {}, itertools.count(1)

    async def on_reply(delivery):
        pending.pop(delivery.correlation_id).set_result(json.loads(delivery.body))

    async def call_for_ever():
        while True:
            key = uuid.uuid4().hex
            reply = pending[key] = asyncio.Future()
            task = {"content": json.dumps({"input": "otters"}), "agent": "bench",
                    "tenant_identifier": "", "conversation_id": key, "message_id": key,
                    "correlation_id": key, "reply_to": replies.name}
            await channel.default_exchange.publish(
                message(task, correlation_id=key, reply_to=replies.name), "bench")
            assert json.loads((await reply)["result"])["answer"] == "otters"
            if (count := next(counter)) % 100 == 0:
                print(count, flush=True)

    replies = await channel.declare_queue(exclusive=True, auto_delete=True)
    await replies.consume(on_reply, no_ack=True)
    await asyncio.gather(*(call_for_ever() for _ in range(at_once)))


async def main():
    async with await aio_pika.connect(sys.argv[1]) as connection:
        channel = await connection.channel(publisher_confirms=False)
        await (call(channel, int(sys.argv[2])) if sys.argv[2:] else serve(channel))


asyncio.run(main())
