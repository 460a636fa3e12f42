# Each write names the read that settles an unknown outcome.
- name: look_up_insurance
  description: A citizen's social insurance record, with the months for which nothing was paid.
  effect: read
  input_schema:
    type: object
    properties: { idNumber: { type: string } }
    required: [idNumber]
  # A POST, so that the number is in no URL and no access log.
  http: { method: POST, url: '${DISTRICT_URL}/records/search' }

- name: read_policy
  description: The rule for one insurance scheme.
  input_schema:
    type: object
    properties: { scheme: { type: string }, language: { enum: [zh, en] } }
    required: [scheme, language]
  http: { url: '${DISTRICT_URL}/policies/{scheme}' }

- name: file_complaint
  description: Files a complaint with the district.
  input_schema: &ticketText
    type: object
    properties: { ticket: { type: string }, recordId: { type: string }, text: { type: string } }
    required: [ticket, recordId, text]
  once: [ticket]
  http: { method: POST, url: '${DISTRICT_URL}/complaints', nothing_happened_on: [503] }
  reconcile: { arguments: [ticket], http: { url: '${DISTRICT_URL}/complaints/{ticket}' }, absent: 404 }

- name: register_by_sms
  description: Registers a complaint through the SMS gateway, for the district to take up later.
  input_schema: *ticketText
  once: [ticket]
  http: { method: POST, url: '${GATEWAY_URL}/registrations' }
  reconcile: { arguments: [ticket], http: { url: '${GATEWAY_URL}/registrations/{ticket}' }, absent: 404 }

- name: send_sms
  description: Sends the citizen a text message.
  input_schema: *ticketText
  once: [ticket]
  http: { method: POST, url: '${GATEWAY_URL}/messages' }
  reconcile: { arguments: [ticket], http: { url: '${GATEWAY_URL}/messages/{ticket}' }, absent: 404 }

- name: push_to_app
  description: Sends the citizen a notice in the city's app.
  input_schema: *ticketText
  once: [ticket]
  http: { method: POST, url: '${GATEWAY_URL}/pushes' }
  reconcile: { arguments: [ticket], http: { url: '${GATEWAY_URL}/pushes/{ticket}' }, absent: 404 }
