from tests.sdk.bench import gist, message


async def holds_values_to_their_types(bench, pay):
    bench.toolset.add(pay, effect="read")
    replica = await bench.start()

    async def call(written):
        return await replica.answer(bench.call("pay").model_copy(update={"arguments": written}))

    exact = await call('{"amount": 1.000000000000000001, "times": null}')
    assert gist(exact) == "Decimal('1.000000000000000001') 1"
    for written, said in {
        '{"amount": 1, "times": true}': "times: Input should be a valid integer",
        '{"amount": 1, "urgent": "false"}': "urgent: Input should be a valid boolean",
        '{"amount": 1, "tims": 2}': "tims: Unknown field. The fields are: amount, times, urgent",
        "{}": "amount: Field required",
    }.items():
        assert message(await call(written)) == said
