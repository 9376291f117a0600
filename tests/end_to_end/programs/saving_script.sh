#!/usr/bin/env bash
# Usage: RATE STATE_FOLDER UNTIL. Each epoch adds the rate to the score.
epoch=0 score=0
[[ -e $2/state ]] && read -r epoch score <"$2/state"
echo "going on from epoch $epoch"
while ((epoch < $3 && epoch < ${OWN_END:-999})); do
  if [[ -e stall_at ]]; then
    left=$(($(<stall_at) - 1))
    echo "$left" >stall_at
    ((left > 0)) || { touch stalled && sleep 1000; }
  fi
  epoch=$((epoch + 1)) score=$((score + $1))
  echo "epoch $((epoch - ${FROM_ZERO:-0})) rate $1"
  ((epoch % ${EVERY:-1})) || echo "epoch $((epoch - ${FROM_ZERO:-0})) score $score"
  echo "$epoch $score" >"$2/state"
done
echo "Best score: $score"
