-- Headless Chromium, driven through chromedriver. It can reach 127.0.0.1 and nothing else.
local uv = require "luv"
local cleanup = require "spec.support.cleanup"
local http = require "spec.support.http"
local json = require "spec.support.json"
local loop = require "spec.support.loop"
local new_folder = require "spec.support.folder"
local process = require "spec.support.process"
local tcp = require "spec.support.tcp"

local Browser = {}
Browser.__index = Browser

local function post(url, body)
  local response = http.request("POST", url, { json = body or {} })
  assert(response.status == 200, response.body)
  return response.json.value
end

function Browser:devtools(command, parameters)
  return post(self.url .. "/goog/cdp/execute", { cmd = command, params = parameters or {} })
end

function Browser:open(url)
  post(self.url .. "/url", { url = url })
end

-- The value of a JavaScript expression.
function Browser:evaluate(expression, ...)
  return post(self.url .. "/execute/sync",
    { script = "return " .. expression, args = json.array { ... } })
end

-- The visible text of all that a CSS selector matches.
function Browser:text(selector)
  return self:evaluate([[[...document.querySelectorAll(arguments[0])]
    .filter((each) => each.checkVisibility()).map((each) => each.innerText).join("\n")]], selector)
end

function Browser:wait_for_text(selector, text)
  loop.eventually(function() return self:text(selector):find(text, 1, true) end,
    ("'%s' in %s"):format(text, selector))
end

local function element(self, selector)
  local _, id = next(post(self.url .. "/element", { using = "css selector", value = selector }))
  return self.url .. "/element/" .. id
end

function Browser:click(selector)
  post(element(self, selector) .. "/click")
end

function Browser:type(selector, text)
  local field = element(self, selector)
  post(field .. "/clear")
  post(field .. "/value", { text = text })
end

-- `scheme` is "light" or "dark".
function Browser:emulate(width, height, scheme)
  self:devtools("Emulation.setDeviceMetricsOverride",
    { width = width, height = height, deviceScaleFactor = 1, mobile = false })
  self:devtools("Emulation.setEmulatedMedia",
    { features = { { name = "prefers-color-scheme", value = scheme } } })
end

-- What the console has shown since the last call, such as script errors and blocked requests.
function Browser:complaints()
  local messages = {}
  for _, entry in ipairs(post(self.url .. "/se/log", { type = "browser" })) do
    table.insert(messages, entry.message)
  end
  return messages
end

return function()
  local port, home = tcp.free_port(), new_folder()
  local driver = process.spawn({ "chromedriver", "--port=" .. port },
    { env = { HOME = home:path() } })
  tcp.await(port, driver):close()
  local arguments = {
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " .. tcp.HOST,
    "--remote-debugging-pipe", -- so that it ends with the driver
    "--user-data-dir=" .. home:path "profile",
    uv.getuid() == 0 and "--no-sandbox" or nil, -- root cannot have one
  }
  local sessions = ("http://%s:%d/session"):format(tcp.HOST, port)
  local session = post(sessions, { capabilities = { alwaysMatch = {
    ["goog:chromeOptions"] = { args = arguments }, ["goog:loggingPrefs"] = { browser = "WARNING" },
  } } })
  local self = setmetatable({ url = sessions .. "/" .. session.sessionId }, Browser)
  cleanup.defer(function() http.request("DELETE", self.url) end)
  return self
end
