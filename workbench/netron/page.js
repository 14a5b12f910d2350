// Runs before Netron's own scripts.

// Netron asks an IP-location service whether to show its notice about analytics cookies. Analytics are off here,
// so the page gets a jar that keeps nothing and needs no notice. Real cookies would be shared with all of localhost.
Object.defineProperty(document, "cookie", { get: () => "consent=not-needed", set: () => {} });

// Netron lays the graph out in its own time. Once the node asked for is drawn, bring it into view and open its sidebar.
addEventListener("DOMContentLoaded", () => {
  const centre = document.getElementById("workbench-legend").dataset.centre;
  if (centre === undefined) return;
  const observer = new MutationObserver(() => {
    const title = document.getElementById(`node-name-${JSON.parse(centre)}`)?.querySelector(".node-item-type");
    if (!title || !document.body.classList.contains("default")) return;
    observer.disconnect();
    // Netron's last steps would close the sidebar again.
    setTimeout(() => {
      // Not scrollIntoView, which would also scroll a notebook around this page.
      const { x, y } = title.getBoundingClientRect();
      document.getElementById("target")?.scrollBy(x - innerWidth / 3, y - innerHeight / 2);
      title.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    });
  });
  observer.observe(document.body, { attributes: true, childList: true, subtree: true });
});
