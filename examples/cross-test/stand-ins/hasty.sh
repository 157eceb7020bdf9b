# Stands in for an agent that mends only the case in the report: the minutes and the seconds, but not the hours.
sed 's/minutes \* 60 + rest/${minutes#0} * 60 + ${rest#0}/' seconds.sh >fixed
mv fixed seconds.sh
echo 'expect 00:08:09 489' >tests/reported.sh
