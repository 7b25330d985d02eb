"""The other side of a delegation, on aio-pika. It says and does only what it is told to.

Each line of stdin is a JSON command; each message that arrives is printed as a line of JSON.
    {"consume": QUEUE}    takes tasks from a durable queue
    {"to": QUEUE, "body": TEXT, "properties": {...}}    publishes
    {"delete": QUEUE}
Its first line names its reply queue.
"""

import asyncio
import json
import sys

import aio_pika


def say(**fields):
    print(json.dumps(fields), flush=True)


async def show(message):
    headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in message.headers.items()}
    say(body=message.body.decode(), correlation_id=message.correlation_id, headers=headers,
        reply_to=message.reply_to, content_type=message.content_type,
        delivery_mode=int(message.delivery_mode))


async def main():
    async with await aio_pika.connect(sys.argv[1]) as connection:
        channel = await connection.channel()
        replies = await channel.declare_queue(exclusive=True, auto_delete=True)
        await replies.consume(show, no_ack=True)
        say(replies=replies.name)
        while line := await asyncio.to_thread(sys.stdin.readline):
            command = json.loads(line)
            if "consume" in command:
                queue = await channel.declare_queue(command["consume"], durable=True)
                await queue.consume(show, no_ack=True)
                say(consuming=queue.name)
            elif "delete" in command:
                await channel.queue_delete(command["delete"])
            else:
                message = aio_pika.Message(command["body"].encode(), **command.get("properties", {}))
                await channel.default_exchange.publish(message, command["to"])


asyncio.run(main())
