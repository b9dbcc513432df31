apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sureloop
  # For the two NGINX controllers. docs/operations/deployment.md lists what any other must do.
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 40m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.org/proxy-buffering: "False"
    nginx.org/client-max-body-size: 40m
    nginx.org/proxy-read-timeout: 3600s
    nginx.org/proxy-send-timeout: 3600s
    nginx.org/websocket-services: sureloop-gateway
spec:
  tls:
    - hosts: [assistant.example.com]
      secretName: sureloop-tls
  rules:
    - host: assistant.example.com
      http:
        # Listed one by one, so that /metrics and the health routes stay inside.
        paths:
          - {path: /v1, pathType: Prefix, backend: &gateway {service: {name: sureloop-gateway, port: {name: http}}}}
          - {path: /runs, pathType: Prefix, backend: *gateway}
          # Some controllers refuse a dot in an Exact path.
          - {path: /.well-known/jwks.json, pathType: ImplementationSpecific, backend: *gateway}
          - {path: /openapi.json, pathType: ImplementationSpecific, backend: *gateway}
          # The web console.
          - {path: /, pathType: Exact, backend: *gateway}
          - {path: /assets, pathType: Prefix, backend: *gateway}
          - {path: /calendar, pathType: Prefix, backend: *gateway}
          - {path: /threads, pathType: Prefix, backend: *gateway}
