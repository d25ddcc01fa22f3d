// Added to each page of a preview. `built` is the time of the build that the page came from.
const failure = Object.assign(document.createElement("pre"), { id: "build-failure", role: "alert" });
failure.style.cssText = `position: fixed; inset: auto 0 0; z-index: 9999; max-height: 60vh; margin: 0;
  overflow: auto; padding: 1rem; white-space: pre-wrap; font-size: 0.9rem;
  color: #222; background: #fff1e8; border-top: 4px solid #d55e00`;

setInterval(async () => {
  const status = await fetch("/_status").then((response) => response.json(), () => null);
  if (!status) return;
  if (status.built !== built) location.reload();
  const message = `The build failed, so this page is as it was before.\n\n${status.error}`;
  if (!status.error) failure.remove();
  else if (failure.textContent !== message || !failure.isConnected) {
    failure.textContent = message;
    document.body.append(failure);
  }
}, 700);
