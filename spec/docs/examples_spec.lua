-- The examples that need servers, as they stand.
local support = require "spec.support"
local uv = require "luv"

local function start(example, arguments, env)
  local address = "127.0.0.1:" .. support.free_port()
  local options = { folder = support.folder(), env = support.merge(env) }
  options.env.VOTING_URL = "http://" .. address
  support.spawn({ "serve", "--listen", address }, options):wait_for_log "listening"
  local command = { "--fleet", uv.fs_realpath("examples/" .. example), table.unpack(arguments) }
  return support.spawn(command, options), options
end

describe("the coordinator example", function()
  it("has one election a term, and one job for each, through a reload and a restart", function()
    local fleet, options = start("coordinator/fleet.lua", { "--allow-run=echo", "--set=period=1" },
      { VOTING_REDIS_URL = support.redis().url })
    fleet:wait_for_lines(1)
    fleet:signal "sighup"
    fleet:wait_for_lines(2)
    assert.are.equal(0, fleet:stop())
    local again = support.spawn(fleet.arguments, options)
    again:wait_for_lines(1)
    assert.are.equal(0, again:stop())

    local jobs = {}
    for task_id in (fleet.stdout .. again.stdout):gmatch "worker%-%d+ coordinates (%S+)" do
      assert.is_nil(jobs[task_id])
      jobs[task_id] = true
    end
    local terms, count = {}, 0
    for task_id in pairs(jobs) do
      local report = support.run({ "task", "report", task_id }, options).stdout
      local term = assert(report:match "^Coordinator from (%d+) ", report)
      assert.is_nil(terms[term])
      terms[term], count = true, count + 1
    end
    assert.is_true(count >= 3)
  end)

  it("has its several openers create under one name, and none fail", function()
    local fleet, options = start("coordinator/fleet.lua", { "--allow-run=echo", "--set=period=1" },
      { VOTING_REDIS_URL = support.redis().url })
    fleet:wait_for_lines(2)
    assert.are.same({}, fleet:log "failed")
    local tasks = support.json.decode(support.run({ "task", "list", "--json" }, options).stdout)
    assert.is_true(#tasks >= 2)
    for _, task in ipairs(tasks) do
      assert.are.equal("coordinators", task.created_by_subject_id)
    end
  end)
end)

describe("the review example", function()
  local function ranking(ratings)
    local server = support.http.serve(function() return ratings end)
    local fleet, options = start("review/fleet.lua", { "--set", "ratings=" .. server.url },
      support.nats():environment())
    fleet:wait_for_log "taking prompts"
    support.run({ "task", "create", "--peer=reviewer", "--rule=schulze", "--option=draft",
      "--option=plan-a", "--option=plan-b", "--option=plan-c" }, options)
    return fleet:wait_for_log("voted in"):match '"ranking":(%b[])', fleet
  end

  it("adds up the points of all three sources", function()
    assert.are.equal('["plan-b","plan-c","plan-a","draft"]',
      (ranking { json = { draft = 5, ["plan-b"] = 2 } }))
  end)

  it("does without a source that answers nonsense", function()
    assert.are.equal('["plan-c","plan-a","plan-b","draft"]',
      (ranking { json = { draft = 50, ["plan-b"] = "good" } }))
  end)

  it("does without a source that fails", function()
    local order, fleet = ranking { status = 503 }
    assert.are.equal('["plan-c","plan-a","plan-b","draft"]', order)
    assert.are.equal(1, #fleet:log("without the ratings", "HTTP 503"))
  end)
end)
