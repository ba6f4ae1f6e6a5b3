# Replays the sample log in three shards, merges them, and reports. Run it with `make demo`.
set -eu
out=build/demo
rm -rf "$out" && mkdir -p "$out"

say_and_run() {
  printf '\n$ %s\n' "$*" >&2
  "$@"
}

for shard in 0 1 2; do
  awk "NR == 1 || NR % 3 == $shard" examples/predictions.csv >"$out/shard$shard.csv"
  say_and_run streamevals replay "$out/shard$shard.csv" --label label --score score \
    --by country --time time --every 1d --save "$out/shard$shard.state" >/dev/null
done
say_and_run streamevals merge "$out/shard*.state" --save "$out/all.state" \
  --html "$out/report.html" >/dev/null
say_and_run streamevals show "$out/all.state" --by country --every 1w

printf '\nBrazil (br) got worse in the second week. For charts, open %s\n' "$PWD/$out/report.html"
