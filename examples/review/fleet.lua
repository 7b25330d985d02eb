-- A reviewer, and the two agents that it consults. With NATS and `caucus serve` running:
--
--   export NATS_URL=nats://127.0.0.1:4222 VOTING_URL=http://127.0.0.1:8080
--   caucus --fleet examples/review/fleet.lua --set ratings=http://127.0.0.1:9100/ratings &
--   caucus task wait "$(caucus task create --peer reviewer --rule schulze \
--     --option plan-a --option plan-b --option draft-c)"
--
-- With AMQP_URL set too, each of the three can be a process of its own.
return {
  { id = "reviewer", script = "reviewer.lua" },
  { id = "checker", script = "checker.lua" },
  { id = "main", script = "../adviser.lua", settings = { fabric_kind = "adviser" } },
}
