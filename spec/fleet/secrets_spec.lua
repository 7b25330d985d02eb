local script = require "spec.runtime.script"
local support = require "spec.support"

-- Runs `body` as the agent "spy" of `fleet`, whose other agents run idle.lua.
local function spy(fleet, body, options)
  options = support.merge({ folder = support.folder() }, options)
  options.files = support.merge({
    ["fleet.lua"] = fleet,
    ["expect.lua"] = script.read "expect.lua",
    ["idle.lua"] = "function on_start() end",
    ["spy.lua"] = script.wrap(body),
  }, options.files)
  return script.finish(support.spawn({ "--fleet=fleet.lua", "--allow-run=sh" }, options))
end

describe("a script in a fleet", function()
  it("cannot read the fleet file or what that read, under any name", function()
    local folder = support.folder { ["keys/b"] = "token-of-b", ["data.txt"] = "data" }
    folder:link("alias.lua", "fleet.lua")
    support.output_of { "ln", folder:path "keys/b", folder:path "hard" }
    spy([[return {
      { id = "spy", script = "spy.lua" },
      { id = "a", script = "idle.lua", token = require("tokens").a },
      { id = "b", script = "idle.lua", token = io.open("keys/b"):read "a" },
      { id = "c", script = "idle.lua", token = "token-of-c" },
    }]], [[
      local why = "other agents' secrets"
      for _, path in ipairs { "fleet.lua", "alias.lua", "fleet.lua~", ".fleet.lua.swp",
        "tokens.lua", "keys/b", "keys/../keys/b", "hard" } do
        fails(why, 13, io.open(path))
        fails(why, nil, loadfile(path))
        raises(why, io.lines, path)
      end
      for _, name in ipairs { "fleet", "alias", "tokens", ".tokens" } do
        raises(why, require, name)
      end
      local tools = require "caucus.tools"
      fails("SANDBOX", "denied", tools.read_file { roots = { "." } }.run { path = "fleet.lua" })
      same(0, tools.grep_search { roots = { "." } }.run { pattern = "token-o[f]" }.total_matches)
      same("data", io.open("data.txt"):read "a")
    ]], { folder = folder, files = {
      ["tokens.lua"] = "return { a = 'token-of-a' }",
      ["fleet.lua~"] = "token-of-c",
      [".fleet.lua.swp"] = "token-of-c",
    } })
  end)

  it("cannot read those files after they are replaced", function()
    local folder = support.folder { ["one/key"] = "first", ["two/key"] = "second" }
    folder:link("keys", "one")
    local host = spy([[return { { id = "spy", script = "spy.lua" },
      { id = "a", script = "idle.lua", token = io.open("keys/key"):read "a" } }]], [[
      caucus.spawn(function()
        repeat caucus.sleep(0.01) until io.open "swapped"
        print("opened", io.open "one/key" ~= nil, io.open "two/key" ~= nil)
      end)
    ]], { folder = folder })
    folder:link("keys", "two")
    folder:write("swapped", "")
    assert.are.equal("opened\tfalse\tfalse", host:wait_for_output "opened")
  end)

  it("keeps its module when an edit has the fleet file require it too", function()
    local fleet = "return { { id = 'a', script = 'a.lua' } }"
    local host = support.spawn({ "--fleet=fleet.lua" }, { files = {
      ["fleet.lua"] = fleet,
      ["a.lua"] = "require 'common' on_start = print",
      ["common.lua"] = "return {}",
    } })
    host:wait_for_output "start"
    host.folder:save("fleet.lua", "require 'common' " .. fleet)
    host:wait_for_log("the running fleet stays", "'common': agents' scripts require it")
    host:signal "sighup"
    host:wait_for_output "reload"
  end)

  it("sees its own variables, and none that went to another agent", function()
    local host = spy([[
      assert(os.getenv "SHARED_KEY")
      return {
        { id = "spy", script = "spy.lua", settings = { key = os.getenv "MY_KEY" } },
        { id = "a", script = "idle.lua", token = os.getenv "A_TOKEN" },
        { id = "b", script = "idle.lua", token = os.getenv("TOKENS"):match "b=([^,]+)" },
        { id = "c", script = "idle.lua", token = "written-out", settings = {
          headers = { "Bearer " .. os.getenv "C_KEY" }, folder = os.getenv "HOME" .. "/c" } },
      }]], [[
      for _, name in ipairs { "A_TOKEN", "A_TOKEN", "TOKENS", "C_KEY", "COPY" } do
        same(nil, os.getenv(name))
        same("\n", caucus.run({ "sh", "-c", "echo $" .. name }).stdout)
      end
      for name, value in pairs { MY_KEY = "mine", SHARED_KEY = "ours", UNREAD = "plain",
        HOME = "/home/someone" } do
        same(value, os.getenv(name))
        same(value .. "\n", caucus.run({ "sh", "-c", "echo $" .. name }).stdout)
      end
    ]], { env = {
      A_TOKEN = "token-a", COPY = "token-a\r", TOKENS = "b=token-b,z=token-z", C_KEY = "key-c",
      MY_KEY = "mine", SHARED_KEY = "ours", UNREAD = "plain", HOME = "/home/someone",
    } })
    host:wait_for_log "gives nil for COPY"
    assert.are.equal(1, #host:log "gives nil for A_TOKEN")
  end)

  it("does not see, even while it loads, a variable that a token was computed from", function()
    local host = support.spawn({ "--fleet=fleet.lua" }, { env = { SEED = "abcdef" }, files = {
      ["fleet.lua"] = [[return { { id = "spy", script = "spy.lua" },
        { id = "a", script = "spy.lua", token = os.getenv("SEED"):reverse() } }]],
      ["spy.lua"] = "assert(not os.getenv 'SEED') function on_start() print 'started' end",
    } })
    assert.are.same({ "started", "started" }, host:wait_for_lines(2))
  end)
end)

describe("a token in a fleet file", function()
  it("may come with a line end", function()
    local server = support.http.serve(function() return { status = 404 } end)
    spy([[return { { id = "spy", script = "spy.lua", token = io.open("key"):read "a" } }]],
      [[require("voting").get_report "task"]],
      { files = { key = "my-token\r\n" }, env = { VOTING_URL = server.url } })
    assert.are.equal("Bearer my-token", server.requests[1].headers.authorization)
  end)

  it("is not quoted in a syntax error", function()
    for _, typo in ipairs { 'token = "my-token', "token = 1my_token", "token 'a' my_token" } do
      local run = support.run({ "--fleet=fleet.lua" },
        { files = { ["fleet.lua"] = "return {{\n" .. typo .. "\n}}" } })
      assert.matches("fleet.lua:2:", run.stderr)
      assert.not_matches("token", run.stderr)
    end
  end)
end)
