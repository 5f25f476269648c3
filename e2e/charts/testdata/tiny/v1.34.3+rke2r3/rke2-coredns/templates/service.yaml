{{- if .Values.service }}
apiVersion: v1
kind: Service
metadata: {name: dns}
spec:
  clusterIP: {{ .Values.global.clusterDNS }}
  ports: [{port: 53, protocol: UDP}]
{{- end }}
