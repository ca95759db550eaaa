#!/usr/bin/env bash
# Prints llvm-mca's cycles per multiplication (or per byte) in the inner loop of each NEON
# routine and of its compiled scalar fallback. Requires Debian's llvm-19.
set -euo pipefail
cd "$(dirname "$0")"
binary=$(mktemp)
trap 'rm "$binary"' EXIT
GOARCH=arm64 go test -c -o "$binary" .

# print_inner_loop prints the innermost loop of routine $1 that has the most byte instructions, or else
# the most floating-point ones.
print_inner_loop() {
  llvm-objdump-19 -d --no-show-raw-insn "--disassemble-symbols=perceptron/internal/asm.$1" "$binary" | awk '
    /^ *[0-9a-f]+:/ { line["0x" substr($1, 1, length($1) - 1)] = ++n; $1 = ""; sub(/ *(<|\/\/).*/, ""); text[n] = $0; target[n] = $NF }
    END {
      for (i = 1; i <= n; i++) {
        if (text[i] !~ /^ *(b|b\..*|cbn?z|tbn?z) / || !(target[i] in line) || line[target[i]] > i) continue
        count = 0
        for (j = line[target[i]]; j < i; j++) count += (text[j] ~ /^ *f(mul|mla|madd|add|sub)/) + 100 * (text[j] ~ /^ *(uabd|ldrb)/)
        if (count > max_count && line[target[i]] > previous) { max_count = count; from = line[target[i]]; to = i }
        if (count > 0) previous = i
      }
      for (j = from; j <= to; j++) { sub(/0x[0-9a-f]+$/, text[j] ~ /^ *(b|b\..*|cbn?z|tbn?z) / ? "." : "&", text[j]); print text[j] }
    }'
}

simulate_cycles() { # routine, multiplications per loop iteration, processor
  print_inner_loop "$1" | llvm-mca-19 -mtriple=aarch64 -mcpu="$3" -iterations=1000 | awk -v operations="$2" '/^Total Cycles/ { print $3 / 1000 / operations }'
}

while read -r routine operations fallback fallback_operations; do
  printf '%-20s against %-30s' "$routine" "$fallback"
  for processor in neoverse-n1 neoverse-v2 apple-m1; do
    awk -v p="$processor" -v a="$(simulate_cycles "$routine.abi0" "$operations" "$processor")" -v b="$(simulate_cycles "$fallback" "$fallback_operations" "$processor")" \
      'BEGIN { printf "  %s %.2f/%.2f = %.2fx", p, b, a, b / a }'
  done
  echo
done <<'END' # an inlined fallback is listed under its caller's name
addScaledNEON 8 addScaledGo 4
approximateScoreNEON 8 approximateScoreGo 4
approximateDot4NEON 16 scoreBlockGo 4
scoreBlock4NEON 64 scoreBlockGo 4
evaluateKernelNEON 64 QuantizedRows.evaluateKernelGo 1
addSubScaledNEON 8 AddSubScaled 1
sumTermsNEON 8 SumTerms 1
END
