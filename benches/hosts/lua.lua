-- Implements the benchmark jobs of run.py in Lua.

local ffi, delvegen = require("ffi"), require("delvegen")

local function run_benchmark(job_name, iteration_count, operation)
  local min_seconds = math.huge
  for round = 0, 19 do
    local start = os.clock()
    for seed = round * iteration_count, (round + 1) * iteration_count - 1 do
      operation(seed)
    end
    min_seconds = math.min(min_seconds, os.clock() - start)
  end
  print(job_name .. " " .. min_seconds / iteration_count)
end

local cave, world = delvegen.generator("cave"), delvegen.generator("cave-world")
local map, cells = cave:generate(0), ffi.new("uint8_t[?]", 4096 * 4096)
run_benchmark("map", 2000, function(seed)
  cave:generate(seed, nil, map):layer("floor", cells)
end)
run_benchmark("batch", 1, function(seed)
  cave:batch(seed, 2000, cells)
end)
run_benchmark("window", 1, function(seed)
  world:generate(seed, { -2000, -2000, 4096, 4096 }, map):layer("floor", cells)
end)
