-- 200 agents elect a coordinator every minute, and the winner runs a program. With a Redis and
-- `caucus serve` running, as in the tutorial:
--
--   caucus --fleet examples/coordinator/fleet.lua --allow-run echo
local fleet, peers = {}, {}
for i = 1, 200 do
  peers[i] = "worker-" .. i
  fleet[i] = { id = peers[i], script = "worker.lua" }
end
-- Any one of these openers is enough. When you split the fleet, put one in each process.
for i = 1, #fleet, 50 do
  fleet[i].settings = { peers = peers }
end
return fleet
