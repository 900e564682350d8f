#!/usr/bin/env bash
# Runs `holdfast report` and `holdfast decode` as a user would. Takes the path of the tool.
set -uo pipefail

holdfast=$(readlink -f "$1")
samples=$(readlink -f "$(dirname "$0")/../formats")/version1/statistics
cd "$TEST_TMPDIR" || exit 1
failures=0

fail() {
  echo "FAILED ${FUNCNAME[-2]}: $*"
  head -c 3000 said
  failures=$((failures + 1))
}
run() {
  "$holdfast" "${@:2}" >said 2>&1
  local status=$?
  ((status == $1)) || fail "exit status $status instead of $1"
}
expect_said() { grep -aqE -- "$1" said || fail "nothing matches: $1"; }
fresh_files() { rm -rf stats && cp -rL --no-preserve=mode "$samples" stats; }

names_the_suspect_in_every_form() {
  fresh_files
  run 0 report stats --watch
  expect_said '^Have rail1 on host2 looked at: loss\.$'
  run 0 report --json stats
  expect_said '^\{"suspects":\[\{"host":"host2","interface":"rail1",.*"direction":"in"'
  run 0 report --prometheus stats
  expect_said '^holdfast_suspect\{host="host2",interface="rail1",address="10.77.1.3",job_id="[^"]+"\} 1$'
  [[ -z $(grep -v '^#' said | cut -d' ' -f1 | sort | uniq -d) ]] || fail "a series comes twice"
}

serves_an_epilog() {
  fresh_files
  run 3 report stats --suspect-hosts --fail-on-suspect
  [[ $(<said) == host2 ]] || fail "not the one host"
  run 3 report stats stats/../stats absent --fail-on-suspect
  expect_said '^1 job, from'
  expect_said 'Only one job has used it'
  expect_said "cannot read the folder 'absent'"
  run 2 report stats --step 2
  run 2 report stats --history --prometheus
  run 2 report stats --json --suspect-hosts
  echo 'SwitchName=s Nodes=host[' >topology.conf
  run 2 report stats --topology topology.conf
  expect_said "'topology.conf': .*bracket"
}

bad_files_are_named_and_the_rest_reported() {
  fresh_files
  local files=(stats/*)
  sed 's/"holdfast_statistics":1/"holdfast_statistics":2/' "${files[0]}" >stats/newer.json
  sed 's/"interface":1/"interface":9/' "${files[0]}" >stats/damaged.json
  truncate -s 500 "${files[0]}"
  echo '[1]' >stats/foreign.json
  mkfifo stats/pipe
  run 0 report stats
  expect_said "newer.json' has format version 2, and needs a newer holdfast"
  expect_said "damaged.json' is damaged"
  expect_said "${files[0]}' is cut off"
  expect_said "foreign.json' is not a holdfast"
  expect_said 'There is no usable file of rank [0-2] on host'
  expect_said '2 endpoints on 2 hosts'
  run 1 report absent
  run 2 report stats --job 2
}

names_stay_text() {
  fresh_files
  sed -i 's|"host2"|"<img src=x id=evil>\\u001b[2J\\"\\n"|g' stats/*
  run 0 report stats --html page.html
  ! grep -q $'\e' said || fail "an escape reached the terminal"
  run 0 report stats --prometheus
  ! grep -qvE '^(# |holdfast_[a-z_]+(\{([a-z_]+="([^"\\]|\\.)*",?)+\})? [0-9]+$)' said || fail "a metric is malformed"
  local as_root=()
  ((EUID != 0)) || as_root=(--no-sandbox) # It refuses to start as root otherwise.
  HOME=$PWD timeout 100 chromium --headless "${as_root[@]}" --disable-gpu --disable-background-networking \
    --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom "file://$PWD/page.html" >said 2>/dev/null
  expect_said '<h1 class="bad">Have rail1 on &lt;img src=x id=evil&gt;'
  expect_said '<polyline'
  ! grep -q '<img' said || fail "a name became markup"
}

a_page_overwrites_no_input() {
  fresh_files
  local files=(stats/*) name
  ln -s "${files[0]}" soft.html
  ln "${files[1]}" stats/hard.html
  for name in "${files[0]}" "$PWD/stats/../${files[2]}" soft.html stats/hard.html; do
    run 2 report stats --html "$name"
    expect_said 'would overwrite the input'
  done
  diff -r -x hard.html "$samples" stats || fail "an input changed"
  run 0 report stats --html stats/page
  run 0 report stats --html stats/page
}

a_page_goes_where_its_name_leads() {
  fresh_files
  install -m 600 /dev/null private
  ln -s private link
  run 0 report stats --html link
  [[ -L link && -s private && $(stat -c %a private) == 600 ]] || fail "the link or the mode was lost"
  # Were the link replaced, it would be this one and not the system's.
  ln -s /dev/stdout output
  echo earlier >said
  "$holdfast" report stats --html output >>said
  [[ $(<said) == $'earlier\n<!DOCTYPE html>'*'Have rail1 on host2'* ]] || fail "not appended"
  [[ $("$holdfast" report stats --html output) == '<!DOCTYPE html>'* ]] || fail "not piped"
}

decodes_a_capture() {
  local packet=a3120807060504030201feffffff0104000000ac02020302080201060a0000011b58
  packet+=13f8fffffff8ff2a0000000000000007028101686918f9fffffff9ff2a0000000000000007d00fe80302006869
  packet+=14fafffffffaff2a00000000000000078080808020 packet+=03faffffff0000000000000000010002006869
  packet+=04fbffffff01faffffff0f8001a24b6aa78785c538
  frame() {
    local size=$((${#1} / 2 + 8))
    printf '0000000000000000%08x%08x%024x0800' $((size + 34)) $((size + 34)) 0
    printf '4500%04x00000000401100000a0000010a0000021b581b59%04x0000%s' $((size + 20)) "$size" "$1"
  }
  # Another protocol's datagram, two of ours in one burst, and a damaged one.
  echo "a1b2c3d40002000400000000000000000000ffff00000001$(frame 0102)$(frame "$packet$packet")$(frame "${packet/6869/6868}")" |
    tr a-f A-F | basenc --base16 -d >capture
  run 0 decode capture
  expect_said '^00:00:00.000000 10.0.0.1:7000 > 10.0.0.2:7001 140: ack largest=4 missing=2 delay=300us; ping; message .* tag=0x2a size=2;'
  expect_said ': damaged'
  expect_said '3 holdfast datagrams in 3 frames'
  truncate -s -5 capture
  run 1 decode capture
  expect_said 'ack largest=4'
  expect_said "cannot read 'capture': truncated"

  local old=d3${packet:2:-16}60a20e3387dc8657 encrypted=a7120807060504030201fefffffff3b9
  encrypted+=a510b79be7794330896c37db36f1eca79b0924341a7ce1766d
  echo "a1b2c3d40002000400000000000000000000ffff00000001$(frame "$old$old")$(frame "$encrypted$encrypted")" |
    tr a-f A-F | basenc --base16 -d >capture
  run 0 decode capture
  expect_said ' 140: unreadable .it is of wire version 1,'
  expect_said ' 41: encrypted; packet=4294967294 '
  expect_said '4 holdfast datagrams in 2 frames'
}

a_simulated_run_leaves_traces() {
  run 0 sim --seed 3 --trace-dir traces
  grep -q '"name":"hello"' traces/*.trace || fail "no trace has a handshake"
}

names_the_suspect_in_every_form
serves_an_epilog
bad_files_are_named_and_the_rest_reported
names_stay_text
a_page_overwrites_no_input
a_page_goes_where_its_name_leads
decodes_a_capture
a_simulated_run_leaves_traces
((failures == 0))
