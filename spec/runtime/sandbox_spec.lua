local script = require "spec.runtime.script"
local support = require "spec.support"

describe("the sandbox", function()
  it("names the flag for each thing that it refuses", function()
    script.run [[
      for _, name in ipairs { "execute", "exit", "remove", "rename", "setlocale", "tmpname" } do
        raises("--trusted", os[name], "absent")
      end
      for _, name in ipairs { "popen", "read", "input", "output", "tmpfile" } do
        raises("--trusted", io[name], "absent")
      end
      for _, mode in ipairs { "w", "a", "r+", "wb" } do
        raises("writing a file is not allowed; it needs --trusted", io.open, "agent/new", mode)
      end
      raises("'exit' is not allowed", function() os.exit(3) end)
      raises("--allow-run", os.execute, "true")
      raises("--trusted", io.stdin.read)
      raises("--trusted", io.lines)
      raises("--trusted", dofile)
      raises("--trusted", debug.sethook)
      raises("--trusted", debug.getregistry)
      raises("--trusted", string.dump, print)
      raises("--trusted", package.loadlib, "absent.so", "*")
      raises("--trusted", require, "luv")
      raises("--trusted", collectgarbage, "stop")
      raises("--trusted", setmetatable, {}, { __gc = true })
      assert(require "os" == os and package.loaded.io == io and require "debug" == debug)
    ]]
  end)

  it("keeps the harmless parts of the library", function()
    script.run [[
      same("1970-01-02", os.date("!%Y-%m-%d", 86400))
      assert(os.difftime(os.time(), 0) > 0 and os.clock() >= 0 and collectgarbage "count" > 0)
      assert(debug.traceback("here"):find "main.lua")
      same(2, utf8.len "é!")
    ]]
  end)

  it("loads text, and never bytecode", function()
    script.run([[
      same(3, load "return 1 + 2"())
      same(5, load("return x", "name", "t", { x = 5 })())
      same(3000, #load("return '" .. ("x"):rep(3000) .. "'")())
      same(7, load(("return 7"):gmatch ".")())
      fails("name:1:", nil, load("(", "=name"))
      local bytecode = io.open("agent/compiled.lua"):read "a"
      fails("--trusted", nil, load(bytecode))
      fails("--trusted", nil, load(bytecode, "name", "b"))
      fails("--trusted", nil, load(bytecode:gmatch "."))
      fails("--trusted", nil, loadfile "agent/compiled.lua")
      raises("bytecode", require, "compiled")
      same({ 1, 2 }, { dofile "agent/waits.lua" })
      same(9, loadfile("agent/x.lua", "t", { x = 9 })())
      raises("--allow-read", dofile, "outside.lua")
    ]], { files = {
      ["agent/compiled.lua"] = string.dump(function() end),
      ["agent/waits.lua"] = '\239\187\191#!lua\r\nrequire("caucus").sleep(0)\r\nreturn 1, 2\r\n',
      ["agent/x.lua"] = "return x",
      ["outside.lua"] = "",
    } })
  end)

  it("reads regular files in the script's folder and in --allow-read, and no others", function()
    local folder = support.folder {
      ["agent/data/lines"] = "1\n2\n", ["agent-two/file"] = "", ["shared/file"] = "shared",
        outside = "",
    }
    folder:link("agent/out", "../outside")
    folder:link("agent/up", "..")
    folder:link("agent/in", "data/lines")
    support.output_of { "mkfifo", folder:path "agent/fifo" }
    script.run([[
      same("1\n2\n", io.open(caucus.folder .. "/in"):read "a")
      same("shared", io.open("agent/../shared/file", "rb"):read "a")
      local lines, _, _, file = io.lines("agent/data/lines", "n")
      same({ 1, 2, "file" }, { lines(), lines(), io.type(file) })
      same({ nil, "closed file" }, { lines(), io.type(file) })
      for _, path in ipairs { "outside", "agent/out", "agent/up/outside", "agent/../outside",
        "agent-two/file",
        "absent", "agent/up/absent/file" } do
        fails("--allow-read", 13, io.open(path))
      end
      raises("--allow-read", io.lines, "outside")
      raises("NUL", io.open, "agent/in\0")
      fails("No such file", 2, io.open "agent/absent/file")
      fails("not a regular file", 13, io.open "agent/fifo")
      fails("not a regular file", 13, io.open "agent/data")
      fails("not a regular file", nil, loadfile "agent/fifo")
      assert(not io.open("agent/in"):write "x")
    ]], { folder = folder, args = { "--allow-read=shared" } })
  end)

  it("hides the host's state and secrets, even in a folder that it may read", function()
    local folder = support.folder { ["agent/user.creds"] = "secret" }
    folder:link("agent/alias", "user.creds")
    script.run([[
      assert(caucus.store.set("key", 1))
      for _, name in ipairs { "journal.db", "journal.db-wal", "agents.lock", "user.creds",
        "alias" } do
        fails("state or secrets", 13, io.open("agent/" .. name))
      end
      assert(io.open "agent/main.lua")
      same({}, { os.getenv "VOTING_TOKEN", os.getenv "VOTING_URL", os.getenv "ORG_REDIS_URL" })
      same("plain", os.getenv "OTHER")
    ]], { folder = folder, env = {
      STATE_DIRECTORY = folder:path "agent", NATS_CREDS = "agent/user.creds",
        VOTING_TOKEN = "secret-token",
      VOTING_URL = "http://user:password@127.0.0.1:" .. support.free_port(), OTHER = "plain",
      ORG_REDIS_URL = "redis://:password@127.0.0.1:" .. support.free_port(),
    } })
  end)

  it("limits open files, but not those that were dropped", function()
    script.run [[
      for _ = 1, 500 do assert(io.open "agent/main.lua") end
      local held = {}
      for i = 1, 64 do held[i] = assert(io.open "agent/main.lua") end
      fails("64 files open", 24, io.open "agent/main.lua")
      held[1]:close()
      assert(io.open "agent/main.lua")
    ]]
  end)

  it("sends io.write to the output, and io.stderr to the log", function()
    local agent = script.run [[
      io.stdout:setvbuf "no"
      io.write("a", 1):write(" b"):flush()
      io.output():write "\n"
      io.stderr:write("look ", "out\n")
    ]]
    assert.are.equal("a1 b\nTHE END\n", agent.stdout)
    agent:wait_for_log("warn", "[agent-a] look out")
  end)

  it("lets no finalizer in through a metatable of the host's", function()
    script.run [[
      same({ false, false }, { getmetatable(io.open "agent/main.lua"), getmetatable(io.stdout) })
      local finalized = false
      getmetatable(json.array()).__gc = function() finalized = true end
      json.decode "[[]  ]"
      collectgarbage()
      same(false, finalized)
    ]]
  end)

  it("gives each agent random numbers of its own", function()
    local agent = support.start_agent("function on_start() print(math.random(0)) end",
      { args = { "--id=a", "--id=b" } })
    local lines = agent:wait_for_lines(2)
    assert.are_not.equal(lines[1], lines[2])
  end)

  it("is lifted by --trusted", function()
    local agent = script.run([[
      assert(io.open("written", "w")):write("text"):close()
      same("text", io.popen("cat written"):read "a")
      same(4, load(string.dump(function() return 4 end))())
      same("secret-token", os.getenv "VOTING_TOKEN")
      assert(debug.getinfo(1) and setmetatable({}, { __gc = function() end })
        and require "pl.utils")
      same(0, caucus.run({ "true" }).status)
    ]], { args = { "--trusted" }, env = { VOTING_TOKEN = "secret-token" } })
    assert.are.equal("text", agent.folder:read "written")
  end)
end)
