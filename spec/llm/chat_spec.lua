local model = require "spec.support.model"
local support = require "spec.support"
local tcp = require "spec.support.tcp"
local json = support.json

local function start(body, env, args)
  return support.start_agent([[
    local caucus, json, llm = require "caucus", require "caucus.json", require "caucus.llm"
    local function main() ]] .. body .. [[ end
    function on_start() print(json.encode { select(2, pcall(function()
      local results = table.pack(main())
      for i = 1, results.n do if results[i] == nil then results[i] = false end end
      return table.unpack(results)
    end)) }) end]], { env = env, args = args })
end

-- What `body` returns, with false for nil; or its error.
local function results_of(body, replies, args)
  local server = model.serve(replies)
  local agent = start(body, server.env, args)
  return json.decode(agent:wait_for_lines(1)[1]), server.requests, agent
end

local function last_message(request) return request.json.messages[#request.json.messages] end

describe("llm.chat", function()
  it("asks the model that the environment names, and counts tokens", function()
    local results, requests = results_of(
      [[
      return llm.chat { system = "Be brief.", prompt = "Hi", temperature = 0.1,
        parameters = { seed = 7 } }
    ]],
      { model.says "Hello" }
    )
    assert.are.same(
      {
        model = "tiny",
        temperature = 0.1,
        seed = 7,
        messages = {
          { role = "system", content = "Be brief." },
          { role = "user", content = "Hi" },
        },
      },
      requests[1].json
    )
    assert.are.equal("Bearer sk-from-env", requests[1].headers.authorization)
    assert.are.equal("Hello", results[1].text)
    assert.are.equal("stop", results[1].finish_reason)
    assert.are.same({ input_tokens = 10, output_tokens = 3 }, results[1].usage)
    assert.are.same({ role = "assistant", content = "Hello" }, results[1].messages[3])
  end)

  it("sends the environment's key to no other server, and logs no key", function()
    local other = model.serve(
      function(request)
        return model.fails(401, "Incorrect key: " .. (request.headers.authorization or "none"))
      end
    )
    local results, _, agent = results_of(
      ([[
      local url = %q
      caucus.log.warn(llm.chat { prompt = "Hi", base_url = url })
      caucus.log.warn(llm.chat { prompt = "Hi", base_url = url, api_key = "sk-from-call" })
      return os.getenv "OPENAI_API_KEY"]]):format(other.url .. "/v1"),
      {}
    )
    assert.is_nil(other.requests[1].headers.authorization)
    assert.are.equal("Bearer sk-from-call", other.requests[2].headers.authorization)
    assert.are.same({ false }, results)
    agent:wait_for_log "Incorrect key: Bearer ***"
  end)

  it("takes an empty refusal for none", function()
    assert.are.same({ "Hello" }, (results_of([[return llm.chat { prompt = "Hi" }.text]],
      { model.says { content = "Hello", refusal = "" } })))
  end)

  it("does not hand the script a key that the server quotes", function()
    local results = results_of([[return llm.chat { prompt = "Hi" }]],
      { model.fails(401, "Incorrect key: sk-from-env") })
    assert.are.equal("the model's server answered HTTP 401: Incorrect key: ***", results[2])
  end)

  it("hides the credentials in its URL as it does a key", function()
    local server = model.serve(function(request)
      return model.fails(401, "s3cret-user, " .. request.headers.authorization)
    end)
    local agent = start([[return os.getenv "OPENAI_BASE_URL", llm.chat { prompt = "Hi" }]],
      { OPENAI_MODEL = "tiny", OPENAI_BASE_URL = server.url:gsub("//", "//s3cret-user@") .. "/v1" })
    assert.are.same(
      { false, false, "the model's server answered HTTP 401: ***, Basic ***", "refused" },
      json.decode(agent:wait_for_lines(1)[1]))
  end)

  it("names what is not set, and has no default server", function()
    for name, env in pairs { OPENAI_MODEL = {}, OPENAI_BASE_URL = { OPENAI_MODEL = "tiny" } } do
      local results =
        json.decode(start([[return llm.chat { prompt = "Hi" }]], env):wait_for_lines(1)[1])
      assert.matches(name, results[2])
      assert.are.equal("invalid", results[3])
    end
  end)

  it("raises on a mistake in its options", function()
    for options, complaint in pairs {
      ["promt = 'x'"] = "did you mean 'prompt'",
      [""] = "give a prompt",
      ["prompt = 1"] = "must be a string",
      ["prompt = 'x', tools = { {} }"] = "must have a name",
      ["prompt = 'x', guard = print, on_text = print"] = "cannot go with on_text",
    } do
      assert.matches(complaint, results_of("return llm.chat { " .. options .. " }", {})[1], 1, true)
    end
  end)

  it("retries outages, and waits as long as Retry-After asks", function()
    local results, requests = results_of([[return llm.chat { prompt = "Hi" }.text]], {
      model.fails(429, "Slow down", nil, { ["retry-after"] = 1 }),
      { cut = "all" },
      model.says "At last",
    })
    assert.are.same({ "At last" }, results)
    assert.is_true(requests[2].time - requests[1].time >= 0.99)
  end)

  for what, case in pairs {
    ["a bad request"] = {
      model.fails(400, "No such model"),
      1,
      "HTTP 400: No such model",
      "refused",
    },
    ["an empty account"] = {
      model.fails(429, "Pay", "insufficient_quota"),
      1,
      "HTTP 429: Pay",
      "refused",
    },
    ["a wait past the timeout"] = {
      model.fails(503, "Later", nil, { ["retry-after"] = 900 }),
      1,
      "Later",
      "refused",
    },
    ["an error of another shape"] = {
      { status = 400, json = { detail = "Too long" } },
      1,
      'HTTP 400: {"detail":"Too long"}',
      "refused",
    },
    ["a lasting fault"] = { { status = 502, body = "<html>" }, 2, "HTTP 502", "refused" },
    ["what is no completion"] = {
      { json = { choices = json.array() } },
      2,
      "no chat completion",
      "bad_reply",
    },
    ["a refusal"] = { model.says { refusal = "No." }, 1, "the model refused: No.", "refused" },
  } do
    it("gives up on " .. what, function()
      local results, requests =
        results_of([[return llm.chat { prompt = "Hi", retries = 1 }]], { case[1] })
      assert.are.equal(case[2], #requests)
      assert.matches(case[3], results[2], 1, true)
      assert.are.equal(case[4], results[3])
    end)
  end

  it("times out on a silent server", function()
    assert.are.equal(
      "timeout",
      results_of([[return llm.chat { prompt = "Hi", timeout = 0.1 }]], function() end)[3]
    )
  end)

  it("keeps 200 calls in flight", function()
    local held = {}
    local results = results_of(
      [[
      local futures, count = {}, 0
      for i = 1, 200 do futures[i] = caucus.spawn(llm.chat, { prompt = "n" .. i }) end
      for i = 1, 200 do count = count + (futures[i]:wait().text == "n" .. i and 1 or 0) end
      return count]],
      function(request)
        table.insert(held, request)
        for _, each in ipairs(#held == 200 and held or {}) do
          each.respond(model.says(last_message(each).content))
        end
      end
    )
    assert.are.same({ 200 }, results)
  end)

  describe("asked for JSON", function()
    it("takes it out of a fence, and asks again with the reason while it is wrong", function()
      local results, requests = results_of(
        [[
        local answer = llm.chat { prompt = "Hi", json = true,
          check = function(value) return value.n == 2, "n is 2" end }
        return answer.json, answer.usage.input_tokens
      ]],
        { model.says '{"n": }', model.says '{"n": 1}', model.says '```json\n{"n": 2}\n```' }
      )
      assert.are.same({ { n = 2 }, 30 }, results)
      assert.are.same({ type = "json_object" }, requests[1].json.response_format)
      assert.matches("invalid JSON", last_message(requests[2]).content)
      assert.matches("n is 2", last_message(requests[3]).content)
    end)

    it("gives up after max_corrections", function()
      local results, requests = results_of(
        [[return llm.chat { prompt = "Hi", json = true, max_corrections = 2 }]],
        { model.says "I would rather not." }
      )
      assert.are.equal(3, #requests)
      assert.are.same(
        { false, "the model's answer cannot be used: it is not a JSON object", "bad_reply" },
        results
      )
    end)
  end)

  it("lets a guard redact an answer, or have it asked again", function()
    local results = results_of(
      [[
      local function check(text) return not text:find "secret", "it leaks" end
      local function redact(text) return (text:gsub("secret", "...")) end
      return llm.chat { prompt = "Hi", guard = { check = check, redact = redact } }.text,
        llm.chat { prompt = "Hi", guard = check }.text
    ]],
      { model.says "a secret", model.says "a secret", model.says "nothing" }
    )
    assert.are.same({ "a ...", "nothing" }, results)
  end)

  it("shows a guard the words that JSON escapes would hide", function()
    local results = results_of([[
      local function check(text) return not text:find "café/key" end
      return llm.chat { prompt = "Hi", json = true, guard = check }.json]],
      { model.says '{"a": "caf\\u00e9\\/key"}', model.says '{"a": "nothing"}' })
    assert.are.same({ { a = "nothing" } }, results)
  end)

  describe("with tools", function()
    local TOOLS = [[local tools = {
      { name = "add", run = function(it) caucus.sleep(0) return { sum = it.a + it.b } end },
      { name = "deny", run = function() return nil, "not today" end },
    } ]]

    it("runs them, and tells the model of its own mistakes", function()
      local results, requests =
        results_of(TOOLS .. [[return llm.chat { prompt = "Hi", tools = tools }.text]], {
          model.calls({ "add", '{"a":1,"b":2}' }, { "deny", "" }, { "nope", "{}" }, { "add", "{" }),
          model.says "3",
        })
      assert.are.same({ "3" }, results)
      assert.are.equal("add", requests[1].json.tools[1]["function"].name)
      local messages = requests[2].json.messages
      assert.are.equal(4, #messages[2].tool_calls)
      assert.are.same(
        { role = "tool", tool_call_id = "call_1", content = '{"sum":3}' },
        messages[3]
      )
      assert.are.equal('{"error":"not today"}', messages[4].content)
      assert.matches("no tool called nope", messages[5].content)
      assert.matches("not a JSON object", messages[6].content)
    end)

    it("stops after max_turns", function()
      local results, requests = results_of(
        TOOLS .. [[return llm.chat { prompt = "Hi", tools = tools, max_turns = 3 }]],
        { model.calls { "deny", "{}" } }
      )
      assert.are.equal("limit", results[3])
      assert.are.equal(3, #requests)
      assert.are.equal("none", requests[3].json.tool_choice)
    end)
  end)

  describe("streaming", function()
    local STREAM = [[
      local pieces = {}
      local tools = { { name = "echo", run = function(it) return it.word end } }
      local answer, message, code = llm.chat { prompt = "Hi", tools = tools, retries = 1,
        on_text = function(text) pieces[#pieces + 1] = text end }
      return table.concat(pieces), answer and answer.usage.output_tokens or message, code]]

    it("hands over text before the stream has ended", function()
      local port, client = support.free_port(), nil
      support.defer(tcp.listen(port, function(connection) client = connection end))
      local agent = start(
        [[return llm.chat { prompt = "Hi", on_text = print }.text]],
        { OPENAI_BASE_URL = "http://127.0.0.1:" .. port, OPENAI_MODEL = "tiny" }
      )
      support.eventually(function() return client end, "a request")
      local rest = model.event { content = "two" } .. model.event({}, "stop") .. model.END
      local first = ": comment\r\n\r\n" .. model.event { content = "öne" } .. rest:sub(1, 20)
      client:write(
        ("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"):format(#first + #rest - 20, first)
      )
      agent:wait_for_output "öne"
      client:write(rest:sub(21))
      assert.are.same({ "öne", "two", '["önetwo"]' }, agent:wait_for_lines(3))
    end)

    it("joins the pieces of a tool call", function()
      local function piece(id, name, arguments)
        return model.event {
          tool_calls = {
            { index = 0, id = id, ["function"] = { name = name, arguments = arguments } },
          },
        }
      end
      local results, requests = results_of(STREAM, {
        model.streams(
          piece("c1", "echo", ""),
          piece(nil, nil, '{"wo'),
          piece(nil, nil, 'rd":"hi"}'),
          model.END
        ),
        model.streams(
          model.event { content = "do" },
          model.event({ content = "ne" }, "stop"),
          model.END
        ),
      })
      assert.are.same({ "done", 4, false }, results)
      assert.is_true(requests[1].json.stream)
      assert.are.same(
        { role = "tool", tool_call_id = "c1", content = "hi" },
        last_message(requests[2])
      )
    end)

    it(
      "takes a whole reply from a server that does not stream",
      function()
        assert.are.same({ "whole", 3, false }, (results_of(STREAM, { model.says "whole" })))
      end
    )

    it("retries a stream that is cut before any text, and then says so", function()
      local results, requests =
        results_of(STREAM, { model.streams(model.event { role = "assistant" }) })
      assert.are.same({ "", "the model's stream was cut short", "unreachable" }, results)
      assert.are.equal(2, #requests)
    end)

    it(
      "reports an error inside the stream",
      function()
        assert.matches(
          "stopped: Overloaded",
          results_of(STREAM, { model.streams 'data: {"error":{"message":"Overloaded"}}\n\n' })[2]
        )
      end
    )
  end)
end)

describe("llm.chat under a memory limit", function()
  local LIMIT = { "--memory-limit=4" }
  local TWICE = [[
    local options = { prompt = "Hi", on_text = %s }
    local _, message, code = llm.chat(options)
    return code, message, llm.chat(options).text]]
  local many = '{"choices":[' .. ("[],"):rep(100000) .. "[]]}"

  for name, case in pairs {
    ["a long reply"] = { "overloaded", "nil", model.says(("x"):rep(6 << 20)) },
    ["a stream that comes while on_text waits"] = {
      "overloaded",
      "function() caucus.sleep(0.2) end",
      model.streams(model.event { content = ("x"):rep(1000) }:rep(6000), model.END),
    },
    ["a reply of very many values"] = { "too_large", "nil", { body = many } },
    ["such a reply in place of a stream"] = { "too_large", "function() end", { body = many } },
    ["such an event"] = { "too_large", "function() end", model.streams("data: ", many, "\n\n") },
  } do
    it("refuses " .. name .. ", and then works", function()
      local results = results_of(TWICE:format(case[2]), { case[3], model.says "Hello" }, LIMIT)
      assert.are.same({ case[1], "Hello" }, { results[1], results[3] })
      assert.matches("--memory-limit", results[2], 1, true)
    end)
  end
end)
