---@meta caucus.testing
-- Runs a script from a spec, with no server. See docs/testing.md.

---@class (exact) testing.LoadOptions
---@field id? string `agent-a` by default.
---@field settings? table<string, any> Becomes `caucus.settings`.
---@field now? number Where the clock starts, in seconds since 1970.
---@field flags? table<string, any> Limits and permissions, such as `{["time-limit"] = 5}`.

---@class (exact) testing.InviteOptions
---@field options? string[]|table<string, any> Ids, or a map from id to label.
---@field metadata? table<string, any>
---@field title? string
---@field description? string
---@field custom? table
---@field task_id? string

---@class (exact) testing.ReportOptions
---@field attempt? integer 1 by default.
---@field timeout? number Seconds to let pass at most; a day by default.

---@class testing.Request
---@field method string
---@field url string
---@field headers table<string, string> By lower-case name.
---@field body? string
---@field json? any The body decoded, if it is JSON.

---@class (exact) testing.ReplyOptions
---@field status? integer 200 by default.
---@field headers? table<string, string|string[]>
---@field body? string
---@field json? any Sent as the body.
---@field delay? number Seconds before the answer.
---@field unreachable? boolean Fail as if the server were down.

---@class caucus.testing
local testing = {}

---What `agent:invite` returns for `voting.ABSTAIN`.
---@type string
testing.ABSTAINED = ""

---JSON's `null`.
---@type lightuserdata
testing.null = nil

---Marks `list` so that it reaches the script as an array even when empty.
---@generic T
---@param list? T[]
---@return T[] list
function testing.array(list) end

---Loads a script without starting it. Raises if it does not load.
---@param path string
---@param options? testing.LoadOptions
---@return testing.Agent
function testing.load(path, options) end

---@class testing.Agent
local Agent = {}

---Calls `choose`, letting time pass until it ends, and checks the ballot.
---@param invitation? testing.InviteOptions|table|string Or a whole invitation or task, or its file.
---@return voting.Ballot|string|nil ballot
---@return string? message
---@return caucus.Code? code
function Agent:invite(invitation) end

---Calls `on_result`, letting time pass until it ends.
---@param report? table What it lacks is filled in, to suit the latest invitation.
---@param options? testing.ReportOptions
---@return true? done
---@return string? message
---@return caucus.Code? code
function Agent:report(report, options) end

---Calls any handler, letting time pass until it ends.
---@param handler string
---@param ... any
---@return any result `true` if it returned nothing.
---@return string? message
---@return caucus.Code? code
function Agent:call(handler, ...) end

---Runs `on_start` until it waits for time to pass. Other methods do this when they need to.
function Agent:start() end

---Lets `seconds` pass, and runs whatever falls due.
---@param seconds number
function Agent:advance(seconds) end

---Stops the agent as SIGTERM would. Its next use starts it afresh, with the same store.
function Agent:stop() end

---@return number seconds What `caucus.now()` would return.
---@nodiscard
function Agent:now() end

---Answers the requests that match. The latest stub that matches wins.
---@param pattern string A URL, or a method, a space and a URL. `*` stands for any text.
---@param reply testing.ReplyOptions|fun(request: testing.Request): testing.ReplyOptions
function Agent:stub(pattern, reply) end

---@param pattern? string As for `stub`.
---@return testing.Request[] requests The oldest first.
---@nodiscard
function Agent:requests(pattern) end

---Reads `caucus.store`.
---@param key string
---@return any value
---@nodiscard
function Agent:get(key) end

---Writes `caucus.store`.
---@param key string
---@param value any
function Agent:set(key, value) end

---@return string text Everything logged so far, as lines of `level: message`.
---@nodiscard
function Agent:log() end

---@return string text Everything printed so far.
---@nodiscard
function Agent:output() end

return testing
