local common = require "spec.agent.common"
local support = require "spec.support"

local function invitation(info)
  return '{"event_type":"voting_invite","event_data":{"voting_info":' .. info .. "}}"
end

local function with_id(id)
  return invitation('{"voting_options_map":{"agent-a":""},"social_task_id":' .. id .. "}")
end

local MALFORMED = {
  ["an empty message"] = "",
  ["text that is not JSON"] = "hello",
  ["bytes that are not UTF-8"] = with_id '"\xff"',
  ["half a document"] = with_id('"task"'):sub(1, -9),
  ["NaN"] = invitation "NaN",
  ["a document that is too deep"] = invitation(("["):rep(100000) .. ("]"):rep(100000)),
  ["an invitation without data"] = '{"event_type":"voting_invite"}',
  ["info of the wrong type"] = invitation "[]",
  ["options of the wrong type"] = invitation '{"social_task_id":"t","voting_options_map":["a"]}',
  ["a task id that is a number"] = with_id "7",
  ["an empty task id"] = with_id '""',
  ["a task id with a line break"] = with_id '"a\\r\\nb"',
  ["a task id with a NUL"] = with_id '"a\\u0000b"',
  ["a task id that is too long"] = with_id('"' .. ("x"):rep(256) .. '"'),
  ["a result without a task"] = '{"event_type":"voting_result","event_data":{}}',
}

local FOREIGN = { "null", "7", '"text"', "[]", "{}", '{"event_type":7}', '{"event_type":"ping"}' }

for name, start in pairs {
  ["Redis"] = support.redis,
  ["NATS #threads"] = function() return support.nats { configuration = "max_payload: 16MB" } end,
} do
  describe("an agent on " .. name, function()
    local bus, service, agent

    before_each(function()
      bus = start()
      service = support.upstream { [bus.name:lower()] = bus }
      agent = service:start_agent(common.VOTER)
    end)

    local function assert_unharmed()
      common.hold_election(service, agent)
      assert.are.equal(1, #agent:output "choose")
    end

    for junk, message in pairs(MALFORMED) do
      it("logs " .. junk .. ", and handles the next invitation", function()
        bus:publish(agent.id, message)
        agent:wait_for_log("warn", ("ignored a message of %d bytes"):format(#message))
        assert_unharmed()
      end)
    end

    it("passes over other traffic in silence", function()
      for _, message in ipairs(FOREIGN) do
        bus:publish(agent.id, message)
      end
      assert_unharmed()
      assert.are.same({}, agent:log "ignored")
    end)

    it("drops a message that is too large, and says so", function()
      bus:publish(agent.id, with_id '"task"' .. (" "):rep(8 * 1024 * 1024))
      agent:wait_for_log("dropped 1 message", "large")
      assert_unharmed()
    end)
  end)
end
