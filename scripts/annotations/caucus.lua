---@meta caucus
-- The agent's identity, log, clock, timers and store. See docs/lua.md.

---Why a call failed for outside reasons.
---@alias caucus.Code
---| "invalid" # A setting or a document is wrong.
---| "script" # A spawned function raised.
---| "limit" # A spawned function ran out of time or memory.
---| "storage" # A file could not be read or written.
---| "timeout" # No answer came in time.
---| "refused" # A server or an agent got the request, and said no.
---| "unreachable" # There was no connection, or it broke.
---| "tls" # The handshake or the certificate failed.
---| "bad_reply" # The answer made no sense.
---| "not_found" # There is no such thing.
---| "duplicate" # There is one already.
---| "maybe_created" # The request may have arrived, so it was not repeated.
---| "too_large" # It is past a size limit.
---| "overloaded" # Too much work is pending.
---| "denied" # The sandbox does not allow it, or credentials were not accepted.
---| "cancelled" # A stop, a reload or its owner ended it.
---| "cycle" # Agents would wait for each other, or set each other off, for ever.
---| "circuit_open" # It was not tried, since the last several tries failed.
---| "failed" # Anything else.

---@class caucus
---@field subject? table The agent's record from `SUBJECT_DB_URL`. The first reading waits for it.
local caucus = {}

---The agent's id.
---@type string
caucus.id = ""

---The absolute path of the script's folder, or nil for a script that was given as text.
---@type string?
caucus.folder = nil

---The strings of `--set`, under the agent's own settings from a fleet file.
---@type table<string, any>
caucus.settings = {}

---@class caucus.log
caucus.log = {}

---Logs the arguments, joined by spaces, if `--log-level` is `debug`.
---@param ... any
function caucus.log.debug(...) end

---Logs the arguments, joined by spaces.
---@param ... any
function caucus.log.info(...) end

---Logs the arguments, joined by spaces, as a warning.
---@param ... any
function caucus.log.warn(...) end

---Logs the arguments, joined by spaces, as an error. It does not raise.
---@param ... any
function caucus.log.error(...) end

---The wall clock.
---@return number seconds Since 1970, with fractions.
---@nodiscard
function caucus.now() end

---Waits, while the agent's other calls go on.
---@param seconds number
function caucus.sleep(seconds) end

---@class caucus.Timer
local Timer = {}

---Ends the timer. A run that has begun goes on.
function Timer:cancel() end

---Calls `action` once, after `seconds`.
---@param seconds number
---@param action fun()
---@return caucus.Timer
function caucus.after(seconds, action) end

---@class (exact) caucus.EveryOptions
---@field align? boolean Run at multiples of the period since 1970, and remember the last run.
---@field name? string Tells aligned timers of one period apart across edits of the script.

---Calls `action` every `seconds`. Runs never overlap.
---@param seconds number At least 0.001.
---@param action fun(boundary: number) An aligned timer passes the time that the run stands for.
---@param options? caucus.EveryOptions
---@return caucus.Timer
function caucus.every(seconds, action, options) end

---@class caucus.Future
local Future = {}

---Waits for the function, and returns its results, or `nil, message, code`.
---@param timeout? number The function goes on after a timeout.
---@return any ...
function Future:wait(timeout) end

---Stops the function where it waits.
---@return boolean was_running
function Future:cancel() end

---@return boolean has_ended
---@nodiscard
function Future:done() end

---Runs `action(...)` alongside the caller.
---@param action function
---@param ... any
---@return caucus.Future
function caucus.spawn(action, ...) end

---@class (exact) caucus.RunOptions
---@field stdin? string
---@field env? table<string, string|number|boolean> Added to the host's variables.
---@field cwd? string
---@field timeout? number Seconds, after which the program is killed.
---@field max_output? integer Bytes, for each of stdout and stderr.

---@class caucus.RunResult
---@field ok boolean Whether it exited with 0.
---@field status? integer Absent if a signal ended it.
---@field signal? integer
---@field stdout string
---@field stderr string

---Runs a program, with no shell, and waits for it. It needs `--allow-run`.
---@param command string[] The program, then its arguments.
---@param options? caucus.RunOptions
---@return caucus.RunResult? result
---@return string? message
---@return caucus.Code? code
function caucus.run(command, options) end

---Waits for all to end. Fails as the first in the list that raised or returned `nil, message`.
---@param futures caucus.Future[]
---@param timeout? number The functions go on after a timeout.
---@return any[]? results The first result of each.
---@return string? message
---@return caucus.Code? code
function caucus.wait_all(futures, timeout) end

---Waits until one has ended, well or not. On a timeout, returns `nil, message, code`.
---@param futures caucus.Future[]
---@param timeout? number
---@return integer? position
---@return any ... What that future's `wait` returns.
function caucus.wait_any(futures, timeout) end

---For a `for` loop: gives each future's position and what its `wait` returns, as they end.
---@param futures caucus.Future[]
---@return fun(): integer, ...
function caucus.wait_each(futures) end

---JSON values that outlive reloads and restarts.
---@class caucus.store
caucus.store = {}

---@param key string
---@return any value A copy; `nil` if the key is not set.
---@nodiscard
function caucus.store.get(key) end

---Waits until the value is on the disk.
---@param key string At most 1,024 bytes.
---@param value any At most 8 MiB as JSON; `nil` deletes.
---@return true? saved
---@return string? message
---@return caucus.Code? code
function caucus.store.set(key, value) end

---Waits until the key is gone from the journal.
---@param key string
---@return true? saved
---@return string? message
---@return caucus.Code? code
function caucus.store.delete(key) end

return caucus
