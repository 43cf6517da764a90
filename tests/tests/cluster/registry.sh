# shellcheck shell=dash
# Answers one request as a registry that gives no image. The repository's name says how it answers.
read -r _ path _
while read -r header && [ ${#header} -gt 1 ]; do :; done

# answer STATUS HEADER BODY
answer() { printf 'HTTP/1.1 %s\r\n%s\r\nContent-Length: %s\r\nConnection: close\r\n\r\n%s' "$1" "$2" ${#3} "$3"; }
json='Content-Type: application/json'
case $path in
    /token*) answer '200 OK' "$json" '{"token": "anonymous"}' ;;
    # Anyone gets a token, which is then not enough.
    /v2/private/*)
        answer '401 Unauthorized' \
            'WWW-Authenticate: Bearer realm="http://127.0.0.1:5000/token",service="lab",error="insufficient_scope"' ''
        ;;
    /v2/forbidden/*) answer '403 Forbidden' "$json" '' ;;
    *) answer '404 Not Found' "$json" '' ;;
esac
