local common = require "spec.agent.common"
local support = require "spec.support"
local tcp = require "spec.support.tcp"
local uv = require "luv"

local function entries(folder)
  local names, scan = {}, assert(uv.fs_scandir(folder))
  for name in uv.fs_scandir_next, scan do
    table.insert(names, name)
  end
  return names
end

describe("a script that only votes", function()
  it("opens no connection, thread or table for anything else", function()
    local port, connections = support.free_port(), 0
    support.defer(tcp.listen(port, function() connections = connections + 1 end))
    local address = "://127.0.0.1:" .. port
    local service = support.upstream { redis = support.redis(), nats = support.nats() }
    local function voter(id, env)
      local agent = service:start_agent([[
        function choose(info) return (next(info.voting_options_map)) end
        function on_result() print "done" end
      ]], { id = id, env = env })
      service:open_election { peers = { id } }
      agent:wait_for_output "done"
      return agent, #entries("/proc/" .. agent.pid .. "/task")
    end

    local plain, least_threads = voter "plain"
    plain:stop()
    local agent, threads = voter("offered", {
      VOTING_NATS_URL = service.nats.url, NATS_URL = "nats" .. address,
      AMQP_URL = "amqp" .. address, REDIS_URL = "redis" .. address,
      SUBJECT_DB_URL = "http" .. address, OPENAI_BASE_URL = "http" .. address,
    })

    assert.are.equal(0, connections)
    assert.are.equal(least_threads, threads)
    local subjects = {}
    for _, connection in ipairs(service.nats:monitor("connz?subs=1").connections) do
      for _, subject in ipairs(connection.subscriptions_list or {}) do
        table.insert(subjects, subject)
      end
    end
    assert.are.same({ "offered" }, subjects)
    assert.are.same({ "agents.lock", "journal.db", "journal.db-shm", "journal.db-wal" },
      entries(agent.folder:path "state"))
    assert.are.equal("agents\nelections\nfinished\nstore\nvoters\n",
      common.sql(agent, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name"))
    assert.are.equal("0\n", common.sql(agent, "SELECT count(*) FROM store"))
  end)
end)
