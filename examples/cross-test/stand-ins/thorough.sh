# Stands in for an agent that finds the cause, that the shell reads 08 as octal, and tests every field for it.
sed 's/hours \* 3600 + minutes \* 60 + rest/${hours#0} * 3600 + ${minutes#0} * 60 + ${rest#0}/' seconds.sh >fixed
mv fixed seconds.sh
printf '%s\n' 'expect 00:08:09 489' 'expect 09:00:00 32400' >tests/leading-zero.sh
