local support = require "spec.support"
local json = support.json

local ECHO = [[function choose(info, custom) return { info = info, custom = custom } end]]

local function try(source, ...)
  return support.run({ "try", "a.lua", ... }, { files = { ["a.lua"] = source } })
end

local function try_with(document, source)
  return support.run({ "try", "a.lua", "--invite", "in.json" },
    { files = { ["a.lua"] = source or ECHO, ["in.json"] = document } })
end

describe("caucus try", function()
  it("prints only the ballot on stdout", function()
    local run = try [[function choose() print "thinking" return "agent-b" end]]
    assert.are.same({ 0, '{"selected_option":"agent-b"}\n', "thinking\n" },
      { run.status, run.stdout, run.stderr })
  end)

  it("makes the agent one of three peers", function()
    local cases = { zed = "agent-b agent-c zed", ["agent-b"] = "agent-a agent-b agent-c" }
    for id, peers in pairs(cases) do
      local run = try([[
        local voting = require "voting"
        function choose(info) return { ids = table.concat(voting.options(info), " ") } end
      ]], "--id", id)
      assert.are.equal(peers, json.decode(run.stdout).ids)
    end
  end)

  it("runs on_start before choose, which may wait, and on_stop after it", function()
    local run = try [[
      local favourite
      function on_start() favourite = "agent-c" end
      function choose() local id = favourite require("caucus").sleep(0.01) return id end
      function on_stop() print "stopped" end
    ]]
    assert.are.same({ '{"selected_option":"agent-c"}\n', "stopped\n" }, { run.stdout, run.stderr })
  end)

  for body, message in pairs {
    ["return 'nobody'"] = '"nobody" is not on the ballot; the options are: agent-a',
    ["return { ranking = { 'agent-a', 'nobody' } }"] = '"nobody" is not on the ballot',
    ["return"] = "it returned nothing",
    ["error 'boom'"] = "a.lua:1: boom",
  } do
    it("fails as an election would, after: " .. body, function()
      local run = try("function choose() " .. body .. " end")
      assert.are.same({ 1, "" }, { run.status, run.stdout })
      assert.matches(message, run.stderr, 1, true)
    end)
  end

  it("shows an abstention and a write-in", function()
    assert.are.equal("abstained\n",
      try("function choose() return require('voting').ABSTAIN end").stdout)
    assert.are.equal('{"selected_option":"x"}\n',
      try("function choose() return require('voting').unchecked 'x' end").stdout)
  end)

  it("says so if the script has no choose", function()
    local run = try "function on_start() print 'started' end"
    assert.are.same({ 1, "caucus: a.lua has no choose\n" }, { run.status, run.stderr })
  end)

  it("leaves the configured service and state alone", function()
    local run = support.run({ "try", "a.lua" }, {
      env = { VOTING_URL = "http://127.0.0.1:" .. support.free_port() },
      files = { ["a.lua"] = [[
        function choose()
          assert(require("caucus").store.set("key", 1))
          return { code = select(3, require("voting").get_status "t") }
        end
      ]] },
    })
    assert.are.equal('{"code":"invalid"}\n', run.stdout)
    assert.are.same({ "a.lua" }, run.folder:list())
  end)

  it("takes an invitation, also as Windows saves it", function()
    local run = try_with('\xEF\xBB\xBF{"event_type": "voting_invite", "event_data": {\r\n'
      .. '"custom_data": {"n": 9007199254740993, "none": []},\r\n'
      .. '"voting_info": {"social_task_id": "t1", "voting_options_map": {"7": "Seven"}}}}\r\n')
    assert.are.equal('{"custom":{"n":9007199254740993,"none":[]},'
      .. '"info":{"social_task_id":"t1","voting_options_map":{"7":"Seven"}}}\n', run.stdout)
  end)

  it("takes a task, and gives choose its stored form", function()
    local run = try_with(json.encode { social_task = {}, subject_spec = {
      title = "Lunch", voting_options = { soup = "Soup" }, voting_metadata = { soup = 4 },
    } })
    assert.are.same({ custom = {}, info = {
      social_task_id = "task_rehearsal", topic_title = "Lunch",
      voting_options_map = { soup = "Soup" }, voting_option_metadata_map = { soup = 4 },
    } }, json.decode(run.stdout))
  end)

  it("reads its file as other commands do, from stdin too", function()
    local options = { files = { ["a.lua"] = "function choose() return 'tea' end" },
      stdin = '\u{FEFF}{"subject_spec": {"voting_options": {"tea": "Tea"}}}' }
    assert.are.equal('{"selected_option":"tea"}\n',
      support.run({ "try", "a.lua", "--invite", "-" }, options).stdout)
    options.stdin = nil
    assert.are.equal(support.run({ "elect", "a.lua", "--task", "none" }, options).stderr,
      support.run({ "try", "a.lua", "--invite", "none" }, options).stderr)
  end)

  for document, message in pairs {
    ["{\n nonsense"] = ": .*line 2",
    ["[]"] = ": .*neither an invitation",
    ['{"subject_spec": {"voting_options": ["a"]}}'] = ": .*voting_options is not an object",
    ['{"event_type": "voting_invite", "event_data": {}}'] = ": .*voting_info is not an object",
    [(" "):rep(8 * 1024 * 1024 + 1)] = " is larger than 8 MiB",
  } do
    it("names the file and its fault: in.json" .. message, function()
      local run = try_with(document)
      assert.are.equal(2, run.status)
      assert.matches("^caucus: in.json" .. message, run.stderr)
    end)
  end
end)
