// Fetches the page again and changes only what differs, so that scroll, focus and a selection stay.
const EVERY_MS = 2000;
const TIMEOUT_MS = 4000;

const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;

function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  const unused = [...node.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const position = unused.findIndex((each) => keyOf(each) === keyOf(child));
    if (position < 0) return child;
    const [kept] = unused.splice(position, 1);
    update(kept, child);
    return kept;
  });
  for (const each of unused) each.remove();
  // Moving a node would drop its focus, so the others are put around the one that has it.
  const anchor = children.find((child) => child.contains(document.activeElement));
  children.forEach((child, position) => {
    while (child === anchor && node.childNodes[position] !== child) node.childNodes[position].remove();
    if (node.childNodes[position] !== child) node.insertBefore(child, node.childNodes[position] ?? null);
  });
}

function look(state, title) {
  document.body.className = state;
  document.title = title;
}

async function refresh() {
  try {
    const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    // A proxy's error page has none of these, and so fails here too.
    for (const id of ["about", "offline", "main"]) {
      const part = fresh.getElementById(id);
      update(document.getElementById(id), part.cloneNode(true));
    }
    look("", fresh.title);
  } catch {
    look("offline", "Cannot reach the exporter");
  }
}

async function keepCurrent() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (document.hidden) {
      // A hidden tab asks for nothing, so it must not claim to be current when it comes back.
      look("paused", "corespeed-exporter");
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    await refresh();
  }
}

keepCurrent();
