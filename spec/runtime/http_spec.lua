local script = require "spec.runtime.script"
local support = require "spec.support"

local function with_url(server, options)
  return support.merge({ set = { url = server.url } }, options)
end

local function run(body, server, options)
  return script.run("local url = caucus.settings.url " .. body, with_url(server, options))
end

local function echo(request)
  return { json =
    { request.method, request.path, request.headers["content-type"] or "", request.body } }
end

describe("caucus.http", function()
  it("survives requests that are given up while they connect", function()
    -- It accepts nothing, so once its short queue is full, connecting takes for ever.
    local deaf = require("spec.support.loop").own(require("luv").new_tcp())
    local port = support.free_port()
    assert(deaf:bind("127.0.0.1", port) and deaf:listen(1, function() end))
    run(([[
      for _, scheme in ipairs { "https", "https", "http", "http", "http", "http", "https" } do
        same("timeout", select(3, http.get(scheme .. "://127.0.0.1:%d", { timeout = 0.05 })))
        same(200, assert(http.get(url)).status)
      end
    ]]):format(port), support.http.serve(function()
      return { headers = { connection = "close" } }
    end))
  end)

  it("takes any status as an answer", function()
    run([[
      local response = http.get(url .. "/201")
      same({ 201, true, "1, 2", { a = 1 } },
        { response.status, response.ok, response.headers["x-twice"], response:json() })
      response = http.get(url .. "/503")
      same({ 503, false, "a\0b" }, { response.status, response.ok, response.body })
      fails("invalid JSON", "invalid", response:json())
    ]], support.http.serve(function(request)
      if request.path == "/503" then return { status = 503, body = "a\0b" } end
      return { status = 201, json = { a = 1 }, headers = { ["x-twice"] = "1\r\nX-TWICE: 2" } }
    end))
  end)

  it("sends each method and kind of body", function()
    run([[
      local JSON, TEXT = "application/json", "text/plain; charset=utf-8"
      same({ "GET", "/", "", "" }, http.request({ url = url }):json())
      same({ "DELETE", "/", "", "" }, http.delete(url):json())
      same({ "POST", "/", "", "" }, http.post(url):json())
      same({ "POST", "/", JSON, '{"a":[]}' }, http.post(url, { a = json.array() }):json())
      same({ "POST", "/", JSON, "false" }, http.request({ url = url, json = false }):json())
      same({ "PUT", "/", TEXT, "a\0b" }, http.put(url, "a\0b"):json())
      same({ "PATCH", "/", "text/csv", "a" },
        http.patch(url, "a", { headers = { ["content-TYPE"] = "text/csv" } }):json())
      same({ "REPORT", "/", TEXT, "a" },
        http.request({ url = url, method = "report", body = "a" }):json())
      same({ "POST", "/", "application/x-www-form-urlencoded", "a=1%262" },
        http.post(url, nil, { form = { a = "1&2" } }):json())
      same("", http.head(url).body)
    ]], support.http.serve(echo))
  end)

  it("keeps outside text as text", function()
    local server = support.http.serve(echo)
    run([[
      local query = { q = "a b&c=d#é", ["k y"] = { 1, true }, none = {} }
      same("/?x=1&k%20y=1&k%20y=true&q=a%20b%26c%3Dd%23%C3%A9",
        http.get(url .. "/?x=1#top", { query = query }):json()[2])
      same("/a%2F..%2Fb%3F", http.get(url .. "/" .. http.escape "a/../b?"):json()[2])
      raises("segment", http.escape, "..")
      fails("line break", "invalid", http.get(url, { headers = { a = "1\r\nb: 2" } }))
      fails("percent-encode", "invalid", http.get(url .. "/a b"))
      fails("http://", "invalid", http.get("file://" .. caucus.folder .. "/main.lua"))
    ]], server)
    assert.are.equal(2, #server.requests)
  end)

  it("raises for a mistake", function()
    run([[
      raises("did you mean 'headers'", http.get, url, { header = {} })
      raises("unknown option 'method'", http.get, url, { method = "POST" })
      raises("'url' is required", http.request, {})
      raises("string expected", http.get)
      raises("string or table expected", http.post, url, 1)
      raises("one body", http.post, url, "a", { json = {} })
      raises("'headers' must map names", http.get, url, { headers = { "Accept: x" } })
      raises("not a function", http.get, url, { query = { a = print } })
      raises("seconds", http.get, url, { timeout = -1 })
      raises("whole number from 1", http.get, url, { max_response = 0 })
      raises("cannot be JSON", http.post, url, { print })
    ]], support.http.serve(echo))
  end)

  it("returns a code for an outside failure", function()
    local server = support.http.serve(function(request)
      return ({ ["/cut"] = { body = "text", cut = "part" },
        ["/big"] = { body = ("x"):rep(101) } })[request.path]
    end)
    run([[
      fails("timed out", "timeout", http.get(url .. "/silent", { timeout = 0.05 }))
      fails("", "unreachable", http.get(url .. "/cut"))
      fails("100 bytes", "too_large",
        http.get(url .. "/big", { max_response = 100, timeout = math.huge }))
      fails("refused", "unreachable", http.get(caucus.settings.down))
    ]], server, { args = { "--set=down=http://127.0.0.1:" .. support.free_port() } })
  end)

  it("counts the bodies under way against the memory limit", function()
    local body = ("x"):rep(3e6)
    local server = support.http.serve(function(request)
      local count = tonumber(request.path:sub(2))
      return count and { body = body:rep(count) }
    end)
    run([[
      fails("--memory-limit", "overloaded", http.get(url .. "/8"))
      local body, futures = ("x"):rep(3e6), {}
      for i = 1, 6 do futures[i] = caucus.spawn(http.post, url .. "/silent", body) end
      fails("--memory-limit", "overloaded", select(2, caucus.wait_any(futures)))
      for _, future in ipairs(futures) do future:cancel() end
      for _ = 1, 10 do same(#body, #assert(http.get(url .. "/1")).body) end
    ]], server, { args = { "--memory-limit=16" } })
  end)

  it("attaches none of the host's tokens, and follows no redirect", function()
    local server = support.http.serve(function()
      return { status = 302, headers = { location = "/next" } }
    end)
    run([[same("/next", http.get(url, { headers = { ["X-Key"] = "mine" } }).headers.location)]],
      server,
      { env = { VOTING_URL = server.url, VOTING_TOKEN = "secret-token" } })
    assert.are.equal(1, #server.requests)
    assert.are.equal("mine", server.requests[1].headers["x-key"])
    assert.is_nil(server.requests[1].headers.authorization)
  end)

  it("serves other agents while one floods a server", function()
    local held = {}
    local server = support.http.serve(function(request)
      if request.path ~= "/held" or not held then return {} end
      table.insert(held, request)
    end)
    local agent = script.start([[
      local url, futures = caucus.settings.url, {}
      if caucus.id == "calm" then
        repeat caucus.sleep(0.01) until io.open "agent/flooded"
        return assert(http.get(url).ok)
      end
      for i = 1, 600 do futures[i] = caucus.spawn(http.get, url .. "/held") end
      caucus.sleep(0)
      for i = 101, 600 do futures[i]:cancel() end
      for i = 1, 100 do assert(futures[i]:wait().ok) end
      print "all answered"
    ]], with_url(server, { args = { "--id=flood", "--id=calm" } }))
    support.eventually(function() return #held == 32 end, "the flood")
    agent.folder:write("agent/flooded", "")
    script.finish(agent)
    assert.are.equal(32, #held)
    for _, request in ipairs(held) do
      request.respond {}
    end
    held = nil
    agent:wait_for_output "all answered"
    assert.are.equal(101, #server.requests)
  end)
end)
